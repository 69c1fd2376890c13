// What the user reads. Prompts and file names pass through here, and so stay text in a terminal.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { failureOf, type Moved } from "./cli.ts";

const WARNING = "turnback-warning";
const NOTICE = "turnback-notice";
/** Pi cuts a widget off after ten lines. */
const LISTED = 8;
/** The rows of a dialog and of the host's footer that are not its list of changes. */
const DIALOG_ROWS = 20;

export function printable(text: string): string {
  const escape = (character: string) => `\\u{${character.charCodeAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, escape);
}

/** The start of a prompt, on one line. */
export function summary(text: string, length = 48): string {
  const characters = Array.from(printable(text.trim().slice(0, 1000).replace(/\s+/g, " ")) || "(no text)");
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("");
}

export function plural(count: number, noun: string): string {
  return `${String(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** One indented line an item, in at most `room` lines. */
export function list(items: string[], room = LISTED): string[] {
  const more = items.length > room ? [`and ${String(items.length - room + 1)} more`] : [];
  return [...items.slice(0, room - more.length), ...more].map((item) => `  ${printable(item)}`);
}

/** A dialog's title does not scroll, so a long one would push the options off the screen. */
function roomInDialog(): number {
  return process.stdout.isTTY ? Math.max(2, process.stdout.rows - DIALOG_ROWS) : LISTED;
}

const VERBS = {
  planned: { added: "bring back", modified: "change    ", deleted: "delete    " },
  done: { added: "brought back", modified: "changed     ", deleted: "deleted     " },
};

export function changeLines({ changes, staged }: Moved, tense: keyof typeof VERBS): string[] {
  const files = changes.map((it) => `${VERBS[tense][it.status]}  ${it.path}${it.directory ? "/" : ""}`);
  const index = staged.length > 0 ? [`  with the staged state of ${plural(staged.length, "path")}`] : [];
  return [...list(files, tense === "planned" ? roomInDialog() : LISTED), ...index];
}

/** What was done to the files, below a headline. */
export function outcome(headline: string, moved: Moved | undefined): string {
  if (!moved) return `${headline} The files were left alone.`;
  const lines = changeLines(moved, "done");
  const skipped = list(moved.skipped.map(({ path, reason }) => `${path} (${reason.replaceAll("_", " ")})`));
  return [
    lines.length > 0 ? headline : `${headline} No file had to change.`,
    ...lines,
    ...(skipped.length > 0 ? ["Not covered, and left alone:", ...skipped] : []),
  ].join("\n");
}

/** Why something failed, without the advice on flags that a dialog has options for. */
export function explain(error: unknown): string {
  const { kind, message } = failureOf(error);
  if (kind === "missing_checkpoint") return "the checkpoint is no longer in the store";
  const [text = ""] = message.split("\nNothing was changed.");
  return text.split("\n").map(printable).join("\n");
}

/** Shows news above the editor, until the next input. A host's own move would wipe a notification. */
export function announce(ctx: ExtensionContext, text: string): void {
  ctx.ui.setWidget(NOTICE, text.split("\n"));
}

/** Shows a warning above the editor, until the next input. */
export function warn(ctx: ExtensionContext, text: string): void {
  const lines = `turnback: ${text}`.split("\n").map(printable);
  if (!ctx.hasUI) console.error(lines.join("\n"));
  else
    ctx.ui.setWidget(
      WARNING,
      lines.map((line) => (ctx.mode === "rpc" ? line : ctx.ui.theme.fg("warning", line))),
    );
}

export function clearWidgets(ctx: ExtensionContext): void {
  for (const key of [WARNING, NOTICE]) ctx.ui.setWidget(key, undefined);
}

/** Asks the user to pick one of some labelled values. Cancelling gives `undefined`. */
export async function choose<T>(
  ctx: ExtensionContext,
  title: string[],
  options: (readonly [string, T])[],
): Promise<T | undefined> {
  const label = await ctx.ui.select(
    title.join("\n"),
    options.map(([text]) => text),
  );
  return options.find(([text]) => text === label)?.[1];
}
