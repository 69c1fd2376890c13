// Runs the turnback program, which makes every decision about files.

import { spawn } from "node:child_process";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

// `turnback install` writes its own path here.
const PROGRAM = "turnback";

export interface Change {
  path: string;
  status: "added" | "modified" | "deleted";
  directory?: true;
}

/** What a move of the files did, or would do. */
export interface Moved {
  safety: string | null;
  tree: string;
  changes: Change[];
  staged: string[];
  skipped: { path: string; reason: string }[];
}

export interface TurnCount {
  files: number | null;
  added: number | null;
  removed: number | null;
  undone: boolean;
}

export class Failure extends Error {
  readonly kind: string;

  constructor(kind: string, message: string) {
    super(message);
    this.kind = kind;
  }
}

export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  return new Failure("unexpected", error instanceof Error ? error.message : String(error));
}

export class Cli {
  readonly #host: string;
  #last: Promise<unknown> = Promise.resolve();

  constructor(host: string) {
    this.#host = host;
  }

  /** The name of this conversation in turnback's history. */
  session(ctx: ExtensionContext): string {
    return `${this.#host}-${ctx.sessionManager.getSessionId()}`;
  }

  /** Runs a command in the conversation's session. */
  run<T>(ctx: ExtensionContext, args: string[], input?: string): Promise<T> {
    return this.runPlain(ctx, [`--session=${this.session(ctx)}`, ...args], input);
  }

  /** Commands run in the order of their calls, so an undo never overtakes the end of its turn. */
  runPlain<T>(ctx: ExtensionContext, args: string[], input?: string): Promise<T> {
    const all = ["-C", ctx.cwd, "--json", ...args];
    const result = this.#last.then(() => execute(all, input));
    this.#last = result.catch(() => undefined);
    return result as Promise<T>;
  }

  async finished(): Promise<void> {
    await this.#last;
  }
}

function execute(args: string[], input = ""): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const child = spawn(PROGRAM, args, { env: { ...process.env, TURNBACK_SESSION: undefined } });
    let [stdout, stderr] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      stdout += text;
      // The answer is one line, printed when the work is done. A prompt need not wait for the exit too.
      const answer = text.endsWith("\n") ? parse(stdout) : undefined;
      if (answer?.error) reject(new Failure(answer.error.kind, answer.error.message));
      else if (answer) resolve(answer);
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
    // If the program ends without reading, its exit says why.
    child.stdin.on("error", () => undefined).end(input);
    child.on("error", (error) => {
      reject(
        new Failure("program", `cannot run ${PROGRAM}: ${error.message}\nRun \`turnback install\` again.`),
      );
    });
    child.on("close", (code, signal) => {
      // This counts only if no answer came.
      reject(new Failure("program", stderr.trim() || `turnback ended with ${String(signal ?? code)}`));
    });
  });
}

function parse(text: string): { error?: { kind: string; message: string } } | undefined {
  try {
    return JSON.parse(text) as object;
  } catch {
    return undefined;
  }
}
