// The entry point for Pi: which of its events begin and end a turn, and which move the conversation.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { setUp } from "./commands.ts";
import { textOf } from "./conversation.ts";
import { afterFork, afterJump, afterResume, beforeFork } from "./follow.ts";

export default function turnback(pi: ExtensionAPI): void {
  const { recorder, mover } = setUp(pi, "pi");

  // Only the input says who sent a message, and a queued one is delivered much later.
  const injected = new Set<string>();
  let runIsInjected = false;
  pi.on("input", ({ source, text, streamingBehavior }) => {
    if (!streamingBehavior) runIsInjected = source === "extension";
    else if (source === "extension") injected.add(text);
  });

  // Unlike `before_agent_start`, this comes for queued and steering prompts too.
  pi.on("message_end", async ({ message }, ctx) => {
    if (message.role !== "user") return;
    const text = textOf(message.content);
    const byUser = !runIsInjected && !injected.delete(text);
    runIsInjected = false;
    await recorder.begin(ctx, text, byUser);
  });
  pi.on("before_agent_start", async (event, ctx) => {
    if (event.messageType === "custom") await recorder.begin(ctx, textOf(event.message.content), false);
  });
  pi.on("agent_settled", (_event, ctx) => recorder.end(ctx));

  pi.on("session_tree", (event, ctx) => afterJump(event, ctx, mover));
  pi.on("session_before_fork", (_event, ctx) => {
    beforeFork(ctx);
  });
  pi.on("session_start", async ({ reason }, ctx) => {
    if (reason === "fork") await afterFork(ctx, mover);
    else if (reason !== "reload") await afterResume(ctx, mover);
  });
}
