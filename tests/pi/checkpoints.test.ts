import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { test } from "node:test";
import { NEIGHBOUR, TURNBACK, World } from "./support/world.ts";

const WAIT = "run echo 0 > a.txt; until [ -e ../go ]; do sleep 0.02; done";

test("steering and queued prompts have checkpoints, and /undo waits for an idle agent", async (t) => {
  const { world, pi } = await World.forTest(t, NEIGHBOUR);
  await Promise.all([pi.next("tool_execution_start"), pi.command(WAIT)]);
  await pi.request("steer", { message: "write a.txt steered" });
  await pi.request("follow_up", { message: "write a.txt queued" });
  await pi.command("/inject write b.txt injected");
  await pi.command("/undo");
  assert.match(pi.notice, /agent is working/);
  world.write("../go", "");
  await pi.next("agent_settled");
  assert.deepEqual(await world.turns(), [
    WAIT,
    "write a.txt steered",
    "write a.txt queued",
    "write b.txt injected",
  ]);

  await pi.command("/undo");
  assert.deepEqual([world.files(), pi.editor], [{ "a.txt": "steered" }, "write a.txt queued"]);
  await pi.command("/undo");
  assert.deepEqual([world.files(), pi.editor], [{ "a.txt": "0" }, "write a.txt steered"]);
  assert.deepEqual(await world.context(pi), [WAIT]);
});

test("other extensions' runs and subagents belong to the user's prompt before them", async (t) => {
  const { world, pi } = await World.forTest(t, NEIGHBOUR);
  const delegate = "run pi -p --no-session --provider mock --model m 'write sub.txt sub' < /dev/null";
  await pi.prompt(delegate, "/inject write b.txt b", "/nudge write c.txt c");
  assert.deepEqual(world.files(), { "sub.txt": "sub", "b.txt": "b", "c.txt": "c" });
  assert.deepEqual(await world.turns(), [delegate, "write b.txt b", "write c.txt c"]);
  const [list] = await pi.command("/rewind", null);
  assert.equal(list?.options.length, 1);
  assert.match(list.options[0] ?? "", /^1\. run pi .* 3 files \+3 -0$/);
  await pi.command("/undo");
  assert.deepEqual([world.files(), pi.editor], [{}, delegate]);
});

test("a slow checkpoint shows that it is working, and a failed one lets the prompt through", async (t) => {
  const { world, pi } = await World.forTest(t);
  await world.run("git", "init", "-q");
  const git = (await world.run("sh", "-c", "command -v git")).trim();
  world.write(
    "../bin/git",
    `#!/bin/sh\n[ -e "$HOME/slept" ] || { touch "$HOME/slept"; sleep 0.4; }\nexec ${git} "$@"\n`,
  );
  chmodSync(`${world.dir}/bin/git`, 0o755);
  await pi.prompt("write a.txt one");
  assert.match(pi.widgets.join(), /taking a checkpoint/);

  await pi.command("/undo");
  world.configure("keep_days = 'many'\n");
  await pi.prompt("write b.txt two");
  assert.match(pi.warning, /no checkpoint was taken before this prompt: .*config.toml:1/);
  world.configure("");
  // The note of the undone prompt is still on this branch, and must not pass for this prompt's.
  const [refusal] = await pi.command("/undo", "Cancel");
  assert.match(refusal?.title ?? "", /no checkpoint was taken/);
  assert.deepEqual(world.files(), { "b.txt": "two" });
});

test("installing again updates the extension, and uninstalling removes it", async (t) => {
  const { world, pi } = await World.forTest(t);
  await pi.quit();
  const commands = async () => {
    const fresh = await world.start();
    const all = await fresh.request<{ commands: { name: string; source: string }[] }>("get_commands");
    return all.commands.map(({ name }) => name).filter((name) => /^(undo|redo|rewind|turnback)/.test(name));
  };
  world.write("../home/.local/share/turnback/hosts/pi/pi.ts", "export default () => {};");
  await world.run(TURNBACK, "install", "pi");
  assert.deepEqual(await commands(), ["undo", "redo", "rewind", "turnback"]);
  assert.match(await world.run(TURNBACK, "uninstall", "pi"), /^Removed/);
  assert.deepEqual(await commands(), []);
  assert.match(await world.run(TURNBACK, "uninstall", "pi"), /^Nothing is installed/);
});
