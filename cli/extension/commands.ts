// What Pi and omp have in common: the slash commands, and the parts that they are made of.

import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { Cli, failureOf } from "./cli.ts";
import { Mover } from "./move.ts";
import { Recorder } from "./recorder.ts";
import { rewind } from "./rewind.ts";
import { storage } from "./storage.ts";
import { clearWidgets, warn } from "./text.ts";
import { redo, undo } from "./undo.ts";

type Handler = (ctx: ExtensionCommandContext, mover: Mover) => Promise<void>;

const REWIND = "Go back to before an earlier prompt: code, conversation or both";
const COMMANDS: [string, Handler, string][] = [
  ["undo", undo, "Take back the last exchange, and its file changes"],
  ["redo", redo, "Take back the last /undo or /rewind"],
  ["rewind", rewind, REWIND],
  // omp has a /rewind of its own.
  ["turnback", rewind, REWIND],
  ["checkpoint", storage, "Show what checkpoints take on disk, and delete old ones"],
];

export function setUp(pi: ExtensionAPI, host: string): { recorder: Recorder; mover: Mover } {
  const cli = new Cli(host);
  const mover = new Mover(pi, cli);
  for (const [name, run, description] of COMMANDS.filter(([name]) => host !== "omp" || name !== "rewind")) {
    const handler = async (_args: string, ctx: ExtensionCommandContext) => {
      clearWidgets(ctx);
      try {
        if (ctx.isIdle()) await run(ctx, mover);
        else ctx.ui.notify(`The agent is working. Wait or stop it, then /${name} again.`, "warning");
      } catch (error) {
        warn(ctx, failureOf(error).message);
      }
    };
    pi.registerCommand(name, { description, handler });
  }
  pi.on("input", (event, ctx) => {
    if (event.source !== "extension") clearWidgets(ctx);
  });
  return { recorder: new Recorder(pi, cli), mover };
}
