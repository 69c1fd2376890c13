// The real Pi, driven through its RPC mode as a user would drive its terminal.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";

const DEADLINE_MS = 120_000;

interface Line {
  type: string;
  id?: string;
  success?: boolean;
  data?: unknown;
  method?: string;
  title?: string;
  options?: string[];
  message?: string;
  text?: string;
  widgetKey?: string;
  widgetLines?: string[];
}

export interface Dialog {
  title: string;
  options: string[];
  shownAt: number;
}

/** The option to pick in a dialog, or `null` for Escape. */
export type Answer = string | RegExp | null;

export class Pi {
  editor = "";
  /** The latest notification, and the warning above the editor. */
  notice = "";
  warning = "";
  /** Every widget that was ever shown. */
  widgets: string[] = [];

  readonly #child: ChildProcessWithoutNullStreams;
  readonly #events = new EventEmitter();
  #answers: Answer[] = [];
  #dialogs: Dialog[] = [];
  #faults: string[] = [];
  #requests = 0;

  constructor(args: string[], cwd: string, env: NodeJS.ProcessEnv) {
    this.#child = spawn("pi", ["--mode", "rpc", "--provider", "mock", "--model", "m", ...args], { cwd, env });
    this.#child.stderr.pipe(process.stderr, { end: false });
    createInterface(this.#child.stdout).on("line", (text) => {
      this.#receive(JSON.parse(text) as Line);
    });
  }

  #receive(line: Line): void {
    if (line.type === "extension_error") this.#faults.push(JSON.stringify(line));
    if (line.method === "notify") this.notice = line.message ?? "";
    if (line.method === "set_editor_text") this.editor = line.text ?? "";
    if (line.widgetLines) this.widgets.push(line.widgetLines.join("\n"));
    if (line.widgetKey === "turnback-warning") this.warning = line.widgetLines?.join("\n") ?? "";
    if (line.method === "select") this.#answer(line);
    this.#events.emit(line.type === "response" ? (line.id ?? "") : line.type, line);
  }

  #answer({ id, title = "", options = [] }: Line): void {
    this.#dialogs.push({ title, options, shownAt: performance.now() });
    const wanted = this.#answers.shift();
    const value = options.find((option) =>
      wanted instanceof RegExp ? wanted.test(option) : wanted === option,
    );
    if (value === undefined && wanted !== null) {
      this.#faults.push(`no answer ${String(wanted)} to: ${[title, ...options].join("\n")}`);
    }
    this.#write({
      type: "extension_ui_response",
      id,
      ...(value === undefined ? { cancelled: true } : { value }),
    });
  }

  #write(line: object): void {
    this.#child.stdin.write(`${JSON.stringify(line)}\n`);
  }

  async next(event: string): Promise<Line> {
    const [line] = (await once(this.#events, event, { signal: AbortSignal.timeout(DEADLINE_MS) })) as [Line];
    return line;
  }

  async request<T>(type: string, fields: object = {}): Promise<T> {
    const id = `request ${String(++this.#requests)}`;
    this.#write({ type, id, ...fields });
    const response = await this.next(id);
    assert(response.success, JSON.stringify(response));
    return response.data as T;
  }

  /** Makes a request that must bring up one dialog for each answer, and gives those dialogs. */
  async converse(type: string, fields: object, answers: Answer[]): Promise<Dialog[]> {
    [this.#answers, this.#dialogs] = [[...answers], []];
    await this.request(type, fields);
    assert.deepEqual(this.#faults, []);
    assert.equal(this.#dialogs.length, answers.length, `too few dialogs; ${this.notice} ${this.warning}`);
    return this.#dialogs;
  }

  command(message: string, ...answers: Answer[]): Promise<Dialog[]> {
    return this.converse("prompt", { message }, answers);
  }

  /** Sends prompts one by one, waiting for the agent to settle after each. */
  async prompt(...messages: string[]): Promise<void> {
    for (const message of messages) await Promise.all([this.next("agent_settled"), this.command(message)]);
  }

  /** The ids of the messages with this role, on all branches, oldest first. */
  async entries(role: "user" | "assistant"): Promise<string[]> {
    const { entries } = await this.request<{ entries: { id: string; message?: { role: string } }[] }>(
      "get_entries",
    );
    return entries.filter(({ message }) => message?.role === role).map(({ id }) => id);
  }

  async quit(): Promise<void> {
    if (this.#child.exitCode !== null || this.#child.signalCode !== null) return;
    this.#child.kill("SIGTERM");
    await once(this.#child, "close");
  }
}
