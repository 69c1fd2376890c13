import assert from "node:assert/strict";
import { test } from "node:test";
import { NEIGHBOUR, World } from "./support/world.ts";

const FIRST = "write a.txt one";
const SECOND = "write a.txt two\nrun mkdir dir && echo shell > dir/b.txt && rm mine.txt";

test("/undo takes back one exchange at a time, across a restart, and /redo brings each back", async (t) => {
  const { world, pi } = await World.forTest(t);
  await pi.command("/undo");
  assert.match(pi.notice, /no prompt to undo/);
  world.write("mine.txt", "mine");
  await pi.prompt(FIRST, SECOND, "only talk");
  const latest = { "a.txt": "two", "dir/b.txt": "shell" };
  assert.deepEqual(world.files(), latest);

  await pi.command("/undo");
  assert.deepEqual([world.files(), pi.editor], [latest, "only talk"]);
  world.write("later.txt", "by hand");
  await pi.command("/undo");
  assert.deepEqual(
    [world.files(), pi.editor],
    [{ "a.txt": "one", "mine.txt": "mine", "later.txt": "by hand" }, SECOND],
  );
  assert.match(pi.notice, /brought back +mine.txt/);

  await pi.quit();
  const again = await world.start(["--continue"]);
  assert.equal(again.editor, SECOND);
  await again.command("/undo");
  assert.deepEqual([world.files(), again.editor], [{ "mine.txt": "mine", "later.txt": "by hand" }, FIRST]);
  await again.command("/redo");
  await again.command("/redo");
  assert.deepEqual([world.files(), again.editor], [{ ...latest, "later.txt": "by hand" }, ""]);

  await again.quit();
  const third = await world.start(["--continue"]);
  assert.deepEqual(await world.context(third), [FIRST, SECOND]);
  assert.doesNotMatch(world.model.transcript, /only talk|"turnback"|safety/);
  await third.command("/redo");
  assert.match(third.notice, /nothing to redo/);
});

test("a refusal leaves files and conversation as they are, and offers the ways forward", async (t) => {
  const { world, pi } = await World.forTest(t, NEIGHBOUR);
  await world.run("git", "init", "-q");
  await pi.prompt(FIRST);
  world.write("a.txt", "edited by hand");
  const [conflict] = await pi.command("/undo", "Cancel");
  assert.match(conflict?.title ?? "", /do not merge:\n {2}a.txt$/);
  assert.deepEqual([world.files(), pi.editor], [{ "a.txt": "edited by hand" }, ""]);
  await pi.command("/undo", /^Overwrite/);
  assert.deepEqual([world.files(), pi.editor], [{}, FIRST]);
  await pi.command("/redo");
  assert.deepEqual(world.files(), { "a.txt": "edited by hand" });

  const commit = "run echo b > b.txt && git add . && git commit -qm 'The agent commits'";
  await pi.prompt(commit);
  const [head] = await pi.command("/undo", null);
  assert.match(head?.title ?? "", /HEAD is not where it was[^]*The agent commits/);
  await pi.command("/undo", /keep the commits/);
  assert.deepEqual(world.files(), { "a.txt": "edited by hand" });
  assert.match(await world.run("git", "log", "--oneline"), /The agent commits/);

  await pi.prompt("write c.txt c");
  await pi.command("/veto");
  await pi.command("/undo");
  assert.match(pi.warning, /kept the conversation from moving/);
  assert.deepEqual(world.files(), { "a.txt": "edited by hand", "c.txt": "c" });
  assert.deepEqual(await world.context(pi), [FIRST, "write c.txt c"]);
});

test("without its store, /undo warns until the next input, and can move the conversation alone", async (t) => {
  const { world, pi } = await World.forTest(t);
  await pi.prompt("hello", FIRST);
  await world.run(
    "sh",
    "-c",
    'rm -r "$HOME"/.local/share/turnback/stores "$HOME"/.local/share/turnback/roots',
  );
  const [list, choice] = await pi.command("/rewind", /^2\./, null, null);
  assert.match(list?.options[0] ?? "", /no checkpoint$/);
  assert.deepEqual(choice?.options, ["Conversation only"]);
  await pi.command("/undo", "Move the conversation only");
  assert.match(pi.warning, /no longer in the store/);
  assert.deepEqual([world.files(), pi.editor], [{ "a.txt": "one" }, FIRST]);
  assert.deepEqual(await world.context(pi), ["hello"]);
  assert.equal(pi.warning, "");
});
