// A scripted model on loopback, which speaks OpenAI's chat completions.
//
// The prompt is the script. Each line `write PATH TEXT` or `run COMMAND` is one tool call, and
// when they are used up the model says "Done."

import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Message {
  role: string;
  content: string | { text?: string }[] | null;
}

function textOf({ content }: Message): string {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

function toolCalls(prompt: string): { name: string; arguments: string }[] {
  return prompt.split("\n").flatMap((line) => {
    const [verb, first = "", ...rest] = line.split(" ");
    const call = (name: string, input: object) => [{ name, arguments: JSON.stringify(input) }];
    if (verb === "write") return call("write", { path: first, content: `${rest.join(" ")}\n` });
    return verb === "run" ? call("bash", { command: [first, ...rest].join(" ") }) : [];
  });
}

export class Model {
  /** The user's messages in the latest request. */
  heard: string[] = [];
  /** When the first request for the latest prompt came. */
  promptedAt = 0;
  /** The latest request's messages, whole. */
  transcript = "";
  #calls = 0;

  readonly #server = createServer((request, response) => {
    const arrived = performance.now();
    void json(request).then((body) => {
      const { messages } = body as { messages: Message[] };
      if (messages.at(-1)?.role === "user") this.promptedAt = arrived;
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(this.#reply(messages));
    });
  });

  #reply(messages: Message[]): string {
    this.heard = messages.filter(({ role }) => role === "user").map(textOf);
    this.transcript = JSON.stringify(messages);
    const since = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    const next = toolCalls(this.heard.at(-1) ?? "")[since.filter(({ role }) => role === "tool").length];
    const id = `call_${String(++this.#calls)}`;
    const delta = next
      ? { tool_calls: [{ index: 0, id, type: "function", function: next }] }
      : { content: "Done." };
    const choice = {
      index: 0,
      delta: { role: "assistant", ...delta },
      finish_reason: next ? "tool_calls" : "stop",
    };
    return `data: ${JSON.stringify({ id, choices: [choice] })}\n\ndata: [DONE]\n\n`;
  }

  /** Starts to listen, as the provider `mock` of the Pi with this home directory. */
  async offerTo(home: string): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const baseUrl = `http://127.0.0.1:${String((this.#server.address() as AddressInfo).port)}/v1`;
    const mock = { baseUrl, api: "openai-completions", apiKey: "none", models: [{ id: "m" }] };
    mkdirSync(`${home}/.pi/agent`, { recursive: true });
    writeFileSync(`${home}/.pi/agent/models.json`, JSON.stringify({ providers: { mock } }));
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }
}
