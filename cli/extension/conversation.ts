// What the extension notes in a conversation, and reads back from it.
//
// A note is an entry in the host's session file that the model never sees. It follows the
// conversation through restarts, branches and forks, so the extension keeps no state of its own.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";

const TYPE = "turnback";

/** Comes before a prompt, which has no entry yet. Without `id`, the checkpoint failed. */
export interface Begin {
  kind: "begin";
  id?: string;
  byUser: boolean;
}

/** Comes after going back. Any entry also makes the host remember where the conversation is. */
export interface Back {
  kind: "back";
  /** The checkpoint from before the files moved. */
  safety?: string;
  /** The entry at which the conversation was, and the prompt that went to the editor. */
  from?: string;
  prompt?: string;
}

/** Comes after `/redo`, and names the entry of the `Back` that it took back. */
interface Redone {
  kind: "redone";
  of: string;
}

type Note = Begin | Back | Redone;

export interface Prompt {
  entry: string;
  text: string;
  /** The checkpoint before it. */
  begin: string | undefined;
  /** Its turn, and those that other extensions started before the next prompt. */
  turns: string[];
}

/** The beginning or the end of a turn. */
export interface Point {
  turn: string;
  after: boolean;
}

export function note(pi: ExtensionAPI, data: Note): void {
  pi.appendEntry(TYPE, data);
}

function noteIn(entry: SessionEntry | undefined): Note | undefined {
  return entry?.type === "custom" && entry.customType === TYPE ? (entry.data as Note) : undefined;
}

export function textOf(content: string | { type: string; text?: string }[]): string {
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}

/** omp says who a message is from, and keeps a prompt that names a skill as a custom message. */
function promptIn(entry: SessionEntry | undefined): string | undefined {
  const from = (message: object) => ("attribution" in message ? message.attribution : undefined);
  if (entry?.type === "custom_message" && entry.display && from(entry) === "user")
    return textOf(entry.content);
  if (entry?.type !== "message" || entry.message.role !== "user") return undefined;
  return from(entry.message) === "agent" ? undefined : textOf(entry.message.content);
}

function isReply(entry: SessionEntry): boolean {
  return entry.type === "message" && entry.message.role === "assistant";
}

/** The user's prompts on the current branch, oldest first. */
export function prompts(ctx: ExtensionContext): Prompt[] {
  const found: Prompt[] = [];
  // Going back to a prompt leaves its note behind, so a note counts only once a message follows.
  let waiting: Begin | undefined;
  let isAnswered = true;
  for (const entry of ctx.sessionManager.getBranch()) {
    const [noted, text] = [noteIn(entry), promptIn(entry)];
    if (noted) waiting = noted.kind === "begin" ? noted : undefined;
    if (text === undefined && !isReply(entry)) continue;
    // Queued prompts that omp delivers together share one checkpoint.
    if (text !== undefined && (waiting ? waiting.byUser : isAnswered)) {
      found.push({ entry: entry.id, text, begin: waiting?.id, turns: [] });
    }
    if (waiting?.id) found.at(-1)?.turns.push(waiting.id);
    [waiting, isAnswered] = [undefined, text === undefined];
  }
  return found;
}

/** The turns on every branch. */
export function allTurns(ctx: ExtensionContext): string[] {
  const notes = ctx.sessionManager.getEntries().map(noteIn);
  return notes.flatMap((it) => (it?.kind === "begin" && it.id ? [it.id] : []));
}

/** Where the conversation is: a prompt stands for its turn's beginning, and a reply for its end. */
export function position(ctx: ExtensionContext): Point | undefined {
  let after = false;
  for (const entry of ctx.sessionManager.getBranch().toReversed()) {
    const noted = noteIn(entry);
    if (noted?.kind === "begin") return noted.id === undefined ? undefined : { turn: noted.id, after };
    after ||= isReply(entry);
  }
  return undefined;
}

/** The latest step back that stands, unless the conversation has gone on since. */
export function lastBack(ctx: ExtensionContext): (Back & { entry: string }) | undefined {
  const redone = new Set<string>();
  for (const entry of ctx.sessionManager.getBranch().toReversed()) {
    const noted = noteIn(entry);
    if (noted?.kind === "begin" || isReply(entry)) break;
    if (noted?.kind === "redone") redone.add(noted.of);
    if (noted?.kind === "back" && !redone.has(entry.id)) return { ...noted, entry: entry.id };
  }
  return undefined;
}

/** The prompt that was taken back last, and has not been sent again. */
export function unsentPrompt(ctx: ExtensionContext): string | undefined {
  const entry = lastBack(ctx)?.prompt;
  return entry === undefined ? undefined : promptIn(ctx.sessionManager.getEntry(entry));
}
