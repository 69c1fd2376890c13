// The entry point for omp, whose interface is Pi's but for some of the events.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { setUp } from "./commands.ts";
import { afterFork, afterJump, afterResume, beforeFork } from "./follow.ts";

interface Events {
  before_agent_start: { prompt: string };
  agent_end: { willContinue?: boolean };
  session_before_branch: object;
  session_branch: object;
  session_start: object;
  session_switch: { reason: "new" | "resume" | "fork" };
}

interface Omp {
  on<E extends keyof Events>(name: E, handler: (event: Events[E], ctx: ExtensionContext) => unknown): void;
}

export default function turnback(pi: ExtensionAPI): void {
  const { recorder, mover } = setUp(pi, "omp");
  const omp = pi as unknown as Omp;

  omp.on("before_agent_start", ({ prompt }, ctx) => recorder.begin(ctx, prompt, true));
  omp.on("agent_end", ({ willContinue }, ctx) => (willContinue ? undefined : recorder.end(ctx)));

  omp.on("session_before_branch", (_event, ctx) => {
    beforeFork(ctx);
  });
  // These ask the user, and omp closes the dialog of a handler that has not returned in 30 s.
  omp.on("session_branch", (_event, ctx) => void afterFork(ctx, mover));
  pi.on("session_tree", (event, ctx) => void afterJump(event, ctx, mover));

  omp.on("session_start", (_event, ctx) => afterResume(ctx, mover));
  omp.on("session_switch", ({ reason }, ctx) => (reason === "resume" ? afterResume(ctx, mover) : undefined));
}
