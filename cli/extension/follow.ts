// Brings the files along when the host moves the conversation: a jump, a fork, or a resume.

import type { ExtensionContext, SessionTreeEvent } from "@earendil-works/pi-coding-agent";
import type { Moved } from "./cli.ts";
import { allTurns, position, unsentPrompt } from "./conversation.ts";
import type { Command, Mover } from "./move.ts";
import { announce, choose, explain, warn } from "./text.ts";

/** A fork has only one branch of its parent, and Pi loads the extension anew for it. */
const shared = globalThis as { turnbackTurnsBeforeFork?: string[] };

export function beforeFork(ctx: ExtensionContext): void {
  shared.turnbackTurnsBeforeFork = allTurns(ctx);
}

export async function afterFork(ctx: ExtensionContext, mover: Mover): Promise<void> {
  const turns = shared.turnbackTurnsBeforeFork ?? allTurns(ctx);
  delete shared.turnbackTurnsBeforeFork;
  await follow(ctx, mover, turns);
}

export async function afterJump(event: SessionTreeEvent, ctx: ExtensionContext, mover: Mover): Promise<void> {
  // A summary tells the model of work on the other branch, so that work stays.
  if (!event.summaryEntry) await follow(ctx, mover, allTurns(ctx));
}

async function follow(ctx: ExtensionContext, mover: Mover, turns: string[]): Promise<void> {
  const point = position(ctx);
  if (!point || mover.isNavigating) return;
  try {
    const settings = await mover.cli.run<{ restore_on_tree: string }>(ctx, ["extension", "settings"]);
    if (settings.restore_on_tree === "never") return;
    const { own, exact, changesFiles, preview } = await mover.plan(ctx, point, turns);
    if (!changesFiles) return;
    const options: (readonly [string, Command | undefined])[] = [
      [exact ? "Yes, keeping the outside changes" : "Yes", own],
      ...(exact ? [["Yes, exactly as they were", exact] as const] : []),
      ["No, leave the files", undefined],
    ];
    const title = ["Bring the files to this point too?", ...preview];
    const command = settings.restore_on_tree === "always" ? own : await choose(ctx, title, options);
    const moved = command && (await mover.moveFiles(ctx, command));
    if (typeof moved === "object") announce(ctx, mover.noteFilesMoved(moved, "The files came along."));
  } catch (error) {
    warn(ctx, `the files stay as they are: ${explain(error)}`);
  }
}

/** This asks nothing, since a host may not be ready for a dialog while it starts. */
export async function afterResume(ctx: ExtensionContext, mover: Mover): Promise<void> {
  const turns = allTurns(ctx);
  if (turns.length === 0) return;
  const prompt = unsentPrompt(ctx);
  if (prompt !== undefined && ctx.ui.getEditorText() === "") ctx.ui.setEditorText(prompt);
  try {
    const moved = await mover.cli.run<Moved>(ctx, [
      "extension",
      "resume",
      `--pid=${String(process.pid)}`,
      ...turns,
    ]);
    if (moved.safety)
      announce(ctx, mover.noteFilesMoved(moved, "The files are as this conversation left them."));
  } catch (error) {
    warn(ctx, `the files stay as they are: ${explain(error)}`);
  }
}
