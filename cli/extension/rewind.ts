// `/rewind`: pick a prompt, see what would change, and choose what goes back.

import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Cli, TurnCount } from "./cli.ts";
import { allTurns, type Prompt, prompts } from "./conversation.ts";
import { type Command, type Mover, NO_CHECKPOINT, type Plan } from "./move.ts";
import { choose, explain, plural, summary, warn } from "./text.ts";

const PAGE = 15;

interface Choice {
  files?: Command;
  conversation: boolean;
}

export async function rewind(ctx: ExtensionCommandContext, mover: Mover): Promise<void> {
  const all = prompts(ctx);
  if (all.length === 0) ctx.ui.notify("There is no prompt to go back to.", "info");
  let end = all.length;
  while (end > 0) {
    const picked = await pick(ctx, mover.cli, all, end);
    if (picked === undefined) return;
    if (typeof picked === "number") {
      end = picked;
      continue;
    }
    const name = `“${summary(picked.text)}”`;
    const { preview, choices } = await weigh(ctx, mover, picked);
    const choice = await choose(ctx, [`Go back to before ${name}`, ...preview], choices);
    if (!choice) continue;
    if (choice.conversation) await mover.goBefore(ctx, picked, choice.files, `Went back to before ${name}.`);
    else if (choice.files)
      await mover.moveFilesAlone(ctx, choice.files, `The files went back to before ${name}.`);
    return;
  }
}

/** Shows the page of prompts that stops short of `end`. Gives a prompt, or another page's end. */
async function pick(ctx: ExtensionCommandContext, cli: Cli, all: Prompt[], end: number) {
  const start = Math.max(0, end - PAGE);
  const page = all.slice(start, end);
  const ids = page.flatMap(({ turns }) => turns);
  const counts = await cli
    .run<(TurnCount | null)[]>(ctx, ["extension", "turns", ...ids])
    .catch((error: unknown) => {
      warn(ctx, explain(error));
      return [];
    });
  const width = Math.max(...page.map(({ text }) => summary(text).length));
  const rows = page.map((prompt, index) => {
    const number = String(start + index + 1).padStart(String(end).length);
    const amount = size(
      prompt.turns.map((id) => counts[ids.indexOf(id)]),
      prompt,
    );
    return [`${number}. ${summary(prompt.text).padEnd(width)}  ${amount}`, prompt] as const;
  });
  const options: (readonly [string, Prompt | number])[] = rows.reverse();
  if (start > 0) options.push(["Older prompts…", start]);
  if (end < all.length) options.push(["Newer prompts…", end + PAGE]);
  return choose(ctx, ["Go back to before which prompt?"], options);
}

function size(counts: (TurnCount | null | undefined)[], prompt: Prompt): string {
  if (!prompt.begin || !counts[0]) return "no checkpoint";
  if (counts.some((count) => count?.files === null)) return "not finished";
  const total = (key: "files" | "added" | "removed") =>
    counts.reduce((sum, count) => sum + (count?.[key] ?? 0), 0);
  if (total("files") === 0) return "no changes";
  const lines = `+${String(total("added"))} -${String(total("removed"))}`;
  return `${plural(total("files"), "file")} ${lines}${counts[0].undone ? ", undone" : ""}`;
}

async function weigh(ctx: ExtensionCommandContext, mover: Mover, prompt: Prompt) {
  try {
    if (!prompt.begin) throw NO_CHECKPOINT;
    const plan = await mover.plan(ctx, { turn: prompt.begin, after: false }, allTurns(ctx));
    return { preview: plan.preview, choices: choicesFor(plan) };
  } catch (error) {
    const why = explain(error);
    warn(ctx, why);
    return { preview: [`The files cannot go back: ${why}`], choices: choicesFor(undefined) };
  }
}

function choicesFor(plan: Plan | undefined): (readonly [string, Choice])[] {
  const ways: (readonly [string, Command])[] = [];
  if (plan?.changesFiles) ways.push([plan.exact ? ", keeping the outside changes" : "", plan.own]);
  if (plan?.exact) ways.push([", exactly as it was", plan.exact]);
  const both = ways.map(
    ([how, files]) => [`Code and conversation${how}`, { files, conversation: true }] as const,
  );
  const code = ways.map(([how, files]) => [`Code only${how}`, { files, conversation: false }] as const);
  const talk = ["Conversation only", { conversation: true }] as const;
  // The first choice never touches what was changed outside the conversation.
  return plan?.changesFiles ? [...both, talk, ...code] : [talk, ...both, ...code];
}
