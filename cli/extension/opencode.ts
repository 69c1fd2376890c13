// Written by `turnback install opencode`, which replaces any edits.
//
// OpenCode runs no command hooks, so this plugin reports each prompt to `turnback hook`.

import { spawn } from "node:child_process";

const PROGRAM = "turnback";

interface Host {
  directory: string;
  client: {
    session: { get(options: { path: { id: string } }): Promise<{ data?: { parentID?: string } }> };
    tui: { showToast(options: { body: { message: string; variant: "warning" } }): Promise<unknown> };
  };
}

interface Message {
  parts: { type: string; text?: string; synthetic?: boolean }[];
}

/** Gives the message for the user, if the checkpoint failed. */
function hook(payload: object): Promise<string | undefined> {
  return new Promise((resolve) => {
    const args = ["hook", "opencode", `--pid=${String(process.pid)}`];
    const child = spawn(PROGRAM, args, { stdio: ["pipe", "pipe", "ignore"] });
    let stdout = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
    child.stdin.on("error", () => undefined).end(JSON.stringify(payload));
    child.on("error", (error) => {
      resolve(`turnback took no checkpoint: ${error.message}`);
    });
    child.on("close", () => {
      try {
        resolve((JSON.parse(stdout) as { systemMessage?: string }).systemMessage);
      } catch {
        resolve("turnback took no checkpoint: it ended without an answer");
      }
    });
  });
}

export function Turnback({ directory, client }: Host) {
  const open = new Set<string>();
  let last = Promise.resolve();

  /** Reports keep their order, and never fail: an error here would drop the prompt. */
  function report(event: string, session: string, prompt = ""): Promise<void> {
    const send = async () => {
      const message = await hook({ hook_event_name: event, session_id: session, cwd: directory, prompt });
      if (message) await client.tui.showToast({ body: { message, variant: "warning" } });
    };
    last = last.then(send).catch(() => undefined);
    return last;
  }

  return Promise.resolve({
    "chat.message": async ({ sessionID }: { sessionID: string }, { parts }: Message) => {
      const session = await client.session.get({ path: { id: sessionID } }).catch(() => undefined);
      // A subagent's work is part of its parent's turn.
      if (session?.data?.parentID) return;
      open.add(sessionID);
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      await report("chat.message", sessionID, typed.map((part) => part.text).join("\n"));
    },
    event: async ({ event }: { event: { type: string; properties: { sessionID?: string } } }) => {
      const session = event.type === "session.idle" ? event.properties.sessionID : undefined;
      if (session && open.delete(session)) await report(event.type, session);
    },
    dispose: () => last,
  });
}
