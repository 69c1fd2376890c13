// Takes the checkpoints around each turn. A failure is shown, and never holds a prompt back.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Cli, failureOf } from "./cli.ts";
import { note } from "./conversation.ts";
import { warn } from "./text.ts";

const WORKING = "turnback-working";
/** Most checkpoints are over long before this, and show nothing. */
const PATIENCE_MS = 150;
/** Holds `PID:DIRECTORY` during a turn, for the agents that the agent itself starts. */
const INSIDE_TURN = "TURNBACK_INSIDE_TURN";

export class Recorder {
  readonly #pi: ExtensionAPI;
  readonly #cli: Cli;
  #turn: "none" | "open" | "failed" = "none";

  constructor(pi: ExtensionAPI, cli: Cli) {
    this.#pi = pi;
    this.#cli = cli;
    // However a run was started, it changes no file before it has a checkpoint.
    pi.on("tool_call", (_event, ctx) =>
      this.#turn === "none" ? this.begin(ctx, "", false) : cli.finished(),
    );
    pi.on("session_shutdown", (_event, ctx) => this.end(ctx));
  }

  async begin(ctx: ExtensionContext, prompt: string, byUser: boolean): Promise<void> {
    if (this.#turn === "none" && isSubagent(ctx)) return;
    if (this.#turn === "none") this.#turn = "failed";
    const timer = setTimeout(() => {
      ctx.ui.setWidget(WORKING, ["turnback: taking a checkpoint. The first one reads every file…"]);
    }, PATIENCE_MS);
    const id = await this.#snapshot(ctx, ["-m", "-"], prompt, "no checkpoint was taken before this prompt");
    clearTimeout(timer);
    ctx.ui.setWidget(WORKING, undefined);
    note(this.#pi, { kind: "begin", byUser, ...(id && { id }) });
    if (id) this.#turn = "open";
    process.env[INSIDE_TURN] = `${String(process.pid)}:${ctx.cwd}`;
  }

  async end(ctx: ExtensionContext): Promise<void> {
    const turn = this.#turn;
    this.#turn = "none";
    if (turn !== "none") Reflect.deleteProperty(process.env, INSIDE_TURN);
    if (turn === "open") await this.#snapshot(ctx, ["--end"], "", "no checkpoint was taken after this turn");
    await this.#cli.finished();
  }

  async #snapshot(ctx: ExtensionContext, args: string[], input: string, otherwise: string) {
    try {
      const all = ["snapshot", `--pid=${String(process.pid)}`, ...args];
      return (await this.#cli.run<{ id: string }>(ctx, all, input)).id;
    } catch (error) {
      warn(ctx, `${otherwise}: ${failureOf(error).message}`);
      return undefined;
    }
  }
}

/**
 * A subagent's work is part of its parent's turn. As a session of its own, it would make that turn
 * look like two people's. Pi's are processes without a user interface; omp marks their sessions.
 */
function isSubagent(ctx: ExtensionContext): boolean {
  if (ctx.hasUI) return false;
  const [, pid, directory] = /^(\d+):(.*)$/s.exec(process.env[INSIDE_TURN] ?? "") ?? [];
  if (directory === ctx.cwd && pid !== String(process.pid)) return true;
  return ctx.sessionManager.getEntries().some((entry) => (entry.type as string) === "session_init");
}
