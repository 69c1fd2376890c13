// The `hosts` suite's hands in the real Pi: one Pi with the extension, and one without.
//
// Each line of input is `with PROMPT`, `without PROMPT` or `rewind`, and is answered with a line of
// milliseconds. The suite supplies the environment and the working directory.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Model } from "../tests/pi/support/model.ts";
import { Pi } from "../tests/pi/support/pi.ts";

const model = new Model();
await model.offerTo(process.env.HOME ?? assert.fail("HOME is not set"));
const extended = new Pi([], ".", process.env);
await extended.request("get_state");
const plain = new Pi(["--no-extensions"], ".", process.env);
await plain.request("get_state");

/** From sending a prompt until the model is asked. */
async function prompt(pi: Pi, text: string): Promise<number> {
  const start = performance.now();
  await pi.prompt(text);
  assert.equal(pi.warning, "");
  return model.promptedAt - start;
}

/** From sending `/rewind` until its list is there. */
async function rewind(): Promise<number> {
  const start = performance.now();
  const [list] = await extended.command("/rewind", null);
  assert(list);
  assert.match(list.options[0] ?? "", /10 files \+10 -0$/);
  return list.shownAt - start;
}

try {
  for await (const line of createInterface(process.stdin)) {
    const [verb, ...words] = line.split(" ");
    const pi = verb === "with" ? extended : plain;
    console.log(await (verb === "rewind" ? rewind() : prompt(pi, words.join(" "))));
  }
} finally {
  await Promise.all([extended.quit(), plain.quit()]);
  model.close();
}
