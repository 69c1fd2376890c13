// Moves the files, and the conversation with them. If the files cannot move, neither does.

import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { type Cli, Failure, failureOf, type Moved } from "./cli.ts";
import { note, type Point, type Prompt } from "./conversation.ts";
import { changeLines, choose, explain, list, outcome, warn } from "./text.ts";

/** The arguments of a turnback command that moves the files. */
export type Command = string[];

/** The flag that gets past each kind of refusal, and what it means. */
const WAYS_FORWARD: Partial<Record<string, readonly [string, string]>> = {
  head_mismatch: ["Change the files only, and keep the commits", "--allow-head-mismatch"],
  conflict: ["Overwrite the later changes (/redo brings them back)", "--overwrite"],
  overlap: ["Take these changes back too (/redo brings them back)", "--overwrite"],
};

const OUTSIDE_LISTED = 3;

/** What going to a point would change. */
export interface Plan {
  /** Takes back or repeats the conversation's own turns, and keeps all other changes. */
  own: Command;
  changesFiles: boolean;
  /** Makes the files just as they were. It is there only if that comes out differently. */
  exact: Command | undefined;
  preview: string[];
}

export function toPoint({ turn, after }: Point, among: string[]): Command {
  return ["extension", "move", ...(after ? ["--after"] : []), turn, ...among];
}

export const NO_CHECKPOINT = new Failure("no_checkpoint", "no checkpoint was taken before this prompt");

export class Mover {
  readonly pi: ExtensionAPI;
  readonly cli: Cli;
  /** Our own navigation raises the same events as the user's. */
  isNavigating = false;

  constructor(pi: ExtensionAPI, cli: Cli) {
    this.pi = pi;
    this.cli = cli;
  }

  async plan(ctx: ExtensionContext, point: Point, among: string[]): Promise<Plan> {
    const [own, exact] = [toPoint(point, among), [...toPoint(point, []), "--exact"]];
    // A refusal comes up when the user has chosen, with its ways forward.
    const trial = (command: Command) =>
      this.cli.run<Moved>(ctx, [...command, "--dry-run", "--allow-head-mismatch", "--overwrite"]);
    const kept = await trial(own);
    const whole = await trial(exact).catch(() => kept);
    const lines = changeLines(kept, "planned");
    const preview = lines.length > 0 ? lines : ["  This conversation has no file changes to take back."];
    const differs = kept.tree !== whole.tree || kept.staged.join() !== whole.staged.join();
    if (differs) {
      const ours = new Set(kept.changes.map(({ path }) => path));
      const others = whole.changes.map(({ path }) => path).filter((path) => !ours.has(path));
      preview.push(
        `There are changes from outside this conversation${others.length > 0 ? " in:" : " in these files."}`,
        ...list(others, OUTSIDE_LISTED),
      );
    }
    return { own, changesFiles: lines.length > 0, exact: differs ? exact : undefined, preview };
  }

  /** Runs `command`. If it fails, the user may get past that, cancel, or go on `without` the files. */
  async moveFiles(
    ctx: ExtensionContext,
    command: Command | Failure,
    without?: string,
  ): Promise<Moved | "without" | undefined> {
    let failure = command instanceof Failure ? command : undefined;
    const args = command instanceof Failure ? [] : command;
    try {
      if (!ctx.isIdle()) throw new Failure("busy", "the agent is working");
      if (!failure) return await this.cli.run<Moved>(ctx, args);
    } catch (error) {
      failure = failureOf(error);
    }
    const way = WAYS_FORWARD[failure.kind];
    const canRetry = ["busy", "in_the_way"].includes(failure.kind);
    if (!way && !canRetry) warn(ctx, explain(failure));
    const options: (readonly [string, Command | "without"])[] = [];
    if (without) options.push([without, "without"]);
    if (way && !args.includes(way[1])) options.push([way[0], [...args, way[1]]]);
    else if (way ?? canRetry) options.push(["Try again", args]);
    if (options.length === 0) return undefined;
    const next = await choose(
      ctx,
      // omp cuts a long first line short.
      ["The files were not changed:", explain(failure)],
      [["Cancel", undefined], ...options],
    );
    return Array.isArray(next) ? this.moveFiles(ctx, next, without) : next;
  }

  /** Moves the files alone, so that `/redo` can take it back. */
  async moveFilesAlone(ctx: ExtensionContext, command: Command, headline: string): Promise<void> {
    const moved = await this.moveFiles(ctx, command);
    if (typeof moved === "object") ctx.ui.notify(this.noteFilesMoved(moved, headline), "info");
  }

  /** Gives what to tell the user. */
  noteFilesMoved(moved: Moved, headline: string): string {
    if (moved.safety) note(this.pi, { kind: "back", safety: moved.safety });
    return outcome(`${headline} /redo takes this back.`, moved);
  }

  /** Moves the files, if there is a command for them, and then the conversation. */
  async moveBoth(
    ctx: ExtensionCommandContext,
    command: Command | Failure | undefined,
    entry: string,
  ): Promise<{ moved: Moved | undefined } | undefined> {
    const result = command ? await this.moveFiles(ctx, command, "Move the conversation only") : "without";
    if (!result) return undefined;
    const moved = result === "without" ? undefined : result;
    this.isNavigating = true;
    try {
      if ((await ctx.navigateTree(entry, { summarize: false })).cancelled) {
        throw new Error("another extension kept the conversation from moving, so nothing was changed");
      }
    } catch (error) {
      if (moved?.safety) await this.cli.run(ctx, ["redo", moved.safety, "--allow-head-mismatch"]);
      throw error;
    } finally {
      this.isNavigating = false;
    }
    return { moved };
  }

  /** Goes to the point before a prompt, and puts the prompt in the editor. */
  async goBefore(
    ctx: ExtensionCommandContext,
    prompt: Prompt,
    command: Command | Failure | undefined,
    headline: string,
  ): Promise<void> {
    const from = ctx.sessionManager.getLeafId();
    const done = await this.moveBoth(ctx, command, prompt.entry);
    if (!done) return;
    const safety = done.moved?.safety;
    note(this.pi, { kind: "back", prompt: prompt.entry, ...(from && { from }), ...(safety && { safety }) });
    ctx.ui.setEditorText(prompt.text);
    // A command typed after the prompt would be sent to the model with it.
    const hint = "To take this back, clear the editor and type /redo.";
    ctx.ui.notify(`${outcome(headline, done.moved)}\n${hint}`, "info");
  }
}
