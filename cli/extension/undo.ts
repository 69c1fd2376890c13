// `/undo` and `/redo`.

import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Moved } from "./cli.ts";
import { lastBack, note, prompts } from "./conversation.ts";
import { type Mover, NO_CHECKPOINT, toPoint } from "./move.ts";
import { outcome, summary } from "./text.ts";

export async function undo(ctx: ExtensionCommandContext, mover: Mover): Promise<void> {
  const prompt = prompts(ctx).at(-1);
  if (!prompt) {
    ctx.ui.notify("There is no prompt to undo.", "info");
    return;
  }
  const command = prompt.begin ? toPoint({ turn: prompt.begin, after: false }, prompt.turns) : NO_CHECKPOINT;
  await mover.goBefore(ctx, prompt, command, `Undid “${summary(prompt.text)}”.`);
}

export async function redo(ctx: ExtensionCommandContext, mover: Mover): Promise<void> {
  const back = lastBack(ctx);
  if (!back) {
    ctx.ui.notify("There is nothing to redo.", "info");
    return;
  }
  const command = back.safety ? ["redo", back.safety] : undefined;
  let moved: Moved | undefined;
  if (back.from) {
    const done = await mover.moveBoth(ctx, command, back.from);
    if (!done) return;
    moved = done.moved;
    ctx.ui.setEditorText("");
  } else if (command) {
    const result = await mover.moveFiles(ctx, command, "Skip this step");
    if (!result) return;
    moved = result === "without" ? undefined : result;
  }
  note(mover.pi, { kind: "redone", of: back.entry });
  ctx.ui.notify(outcome("Redone.", moved), "info");
}
