import assert from "node:assert/strict";
import { test } from "node:test";
import { NEIGHBOUR, World } from "./support/world.ts";

const PROMPTS = ["write a.txt one", "write a.txt two", "write b.txt b"] as const;

test("after a jump in the tree, the files come along as restore_on_tree says", async (t) => {
  const { world, pi } = await World.forTest(t, NEIGHBOUR);
  await pi.prompt(...PROMPTS);
  const [first = "", second = ""] = await pi.entries("user");
  const lastReply = (await pi.entries("assistant")).at(-1) ?? "";
  const latest = world.files();

  await pi.command(`/jump ${second}`, /^No/);
  assert.deepEqual(world.files(), latest);
  // The files do not differ, so nothing is asked.
  await pi.command(`/jump ${lastReply}`);
  await pi.command(`/jump ${second}`, "Yes");
  assert.deepEqual(world.files(), { "a.txt": "one" });
  assert.match(pi.widgets.at(-1) ?? "", /^The files came along.*\n +changed +a.txt\n +deleted +b.txt$/);

  await pi.prompt("write c.txt other branch");
  world.write("mine.txt", "mine");
  await pi.command(`/jump ${lastReply}`, "Yes, keeping the outside changes");
  assert.deepEqual(world.files(), { ...latest, "mine.txt": "mine" });
  await pi.command("/undo");
  assert.deepEqual(world.files(), { "a.txt": "two", "mine.txt": "mine" });

  await pi.command(`/jump ${second} summary`);
  world.configure("restore_on_tree = 'never'");
  await pi.command(`/jump ${first}`);
  assert.deepEqual(world.files(), { "a.txt": "two", "mine.txt": "mine" });
  world.configure("restore_on_tree = 'always'");
  await pi.command(`/jump ${lastReply}`);
  assert.deepEqual(world.files(), { ...latest, "mine.txt": "mine" });
  await pi.command(`/jump ${first}`);
  assert.deepEqual(world.files(), { "mine.txt": "mine" });
});

test("a fork offers to bring the files along, and can undo the turns that it inherited", async (t) => {
  const { world, pi } = await World.forTest(t);
  await pi.prompt(...PROMPTS);
  await pi.converse("fork", { entryId: (await pi.entries("user"))[2] }, ["Yes"]);
  assert.deepEqual(world.files(), { "a.txt": "two" });
  await pi.prompt("write c.txt c");
  await pi.converse("clone", {}, []);
  await pi.command("/rewind", /^2\./, "Code and conversation");
  assert.deepEqual(world.files(), { "a.txt": "one" });
  await pi.command("/undo");
  assert.deepEqual([world.files(), pi.editor], [{}, PROMPTS[0]]);
  assert.deepEqual(await world.context(pi), []);
});

test("resuming leaves the files alone, unless restore_on_resume is set", async (t) => {
  const { world, pi } = await World.forTest(t);
  await pi.prompt(PROMPTS[0]);
  const { sessionFile } = await pi.request<{ sessionFile: string }>("get_state");
  await pi.request("new_session");
  await pi.prompt(PROMPTS[1]);
  await pi.converse("switch_session", { sessionPath: sessionFile }, []);
  assert.deepEqual(world.files(), { "a.txt": "two" });

  await pi.quit();
  world.configure("restore_on_resume = true");
  const again = await world.start(["--session", sessionFile]);
  assert.deepEqual(world.files(), { "a.txt": "one" });
  await again.command("/redo");
  assert.deepEqual(world.files(), { "a.txt": "two" });
});
