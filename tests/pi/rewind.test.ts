import assert from "node:assert/strict";
import { test } from "node:test";
import { World } from "./support/world.ts";

const PROMPTS = ["write a.txt one", "write a.txt two\nwrite b.txt b", "run rm a.txt"] as const;

test("/rewind moves code, conversation or both, and /redo takes each back", async (t) => {
  const { world, pi } = await World.forTest(t);
  await pi.prompt(...PROMPTS);
  const [list, choice] = await pi.command("/rewind", /^2\./, "Code only");
  assert.deepEqual(
    list?.options.map((row) => row.replace(/ +/g, " ")),
    [
      "3. run rm a.txt 1 file +0 -1",
      "2. write a.txt two write b.txt b 2 files +2 -1",
      "1. write a.txt one 1 file +1 -0",
    ],
  );
  assert.match(choice?.title ?? "", /bring back +a.txt\n +delete +b.txt$/);
  assert.deepEqual(choice?.options, ["Code and conversation", "Conversation only", "Code only"]);
  assert.deepEqual([world.files(), pi.editor], [{ "a.txt": "one" }, ""]);
  await pi.command("/redo");
  assert.deepEqual(world.files(), { "b.txt": "b" });
  await pi.command("/redo");
  assert.match(pi.notice, /nothing to redo/);

  await pi.command("/turnback", /^3\./, "Conversation only");
  assert.deepEqual([world.files(), pi.editor], [{ "b.txt": "b" }, PROMPTS[2]]);
  // The third prompt is off the branch, but its change is still this conversation's.
  await pi.command("/rewind", /^2\./, "Code and conversation");
  assert.deepEqual([world.files(), pi.editor], [{ "a.txt": "one" }, PROMPTS[1]]);
  assert.deepEqual(await world.context(pi), [PROMPTS[0]]);
});

test("/rewind keeps outside changes by default, and offers the exact state second", async (t) => {
  const { world, pi } = await World.forTest(t);
  world.write("list.txt", "1\n2\n3\n4\n5\n");
  await pi.prompt("run { echo 0; cat list.txt; } > new && mv new list.txt");
  world.write("list.txt", "0\n1\n2\n3\n4\n5\nmine\n");
  world.write("notes.txt", "mine");
  await pi.prompt("write a.txt a");

  const [, choice] = await pi.command("/rewind", /^1\./, /^Code and conversation/);
  assert.match(choice?.title ?? "", /outside this conversation in:\n +notes.txt$/);
  assert.deepEqual(choice?.options.slice(0, 2), [
    "Code and conversation, keeping the outside changes",
    "Code and conversation, exactly as it was",
  ]);
  assert.deepEqual(world.files(), { "list.txt": "1\n2\n3\n4\n5\nmine", "notes.txt": "mine" });
  await pi.command("/redo");
  await pi.command("/rewind", /^1\./, "Code and conversation, exactly as it was");
  assert.deepEqual(world.files(), { "list.txt": "1\n2\n3\n4\n5" });
  await pi.command("/redo");
  assert.deepEqual(world.files(), {
    "list.txt": "0\n1\n2\n3\n4\n5\nmine",
    "notes.txt": "mine",
    "a.txt": "a",
  });
});

test("/rewind lists 15 prompts with older ones a step away, and shows control characters as text", async (t) => {
  const { world, pi } = await World.forTest(t);
  const odd = "-m \u001b[31m 'red' $(touch pwned)\nrun touch \"$(printf 'x\\033y')\"";
  await pi.prompt(odd, ...Array.from({ length: 16 }, () => "same again"));
  const dialogs = await pi.command("/rewind", /^Older/, /^Newer/, /^Older/, /^1\./, "Code and conversation");
  assert.deepEqual(
    dialogs.map(({ options }) => options.length),
    [16, 3, 16, 3, 3],
  );
  assert.match(dialogs[0]?.options[0] ?? "", /^17\. same again +no changes$/);
  assert(!JSON.stringify([dialogs, pi.notice]).includes("\\u001b"));
  assert.deepEqual([world.files(), pi.editor], [{}, odd]);
  assert.equal((await world.turns())[0], odd);
});

test("/rewind cuts long lists of files short, to leave room for its choices", async (t) => {
  const { world, pi } = await World.forTest(t);
  await pi.prompt("run touch $(seq 30)");
  await world.run("sh", "-c", "touch $(seq 31 50)");
  const [, choice] = await pi.command("/rewind", /^1\./, null, null);
  assert.match(
    choice?.title ?? "",
    /^.*\n( +delete .*\n){7} +and 23 more\n.*outside.*\n.*\n.*\n +and 18 more$/,
  );
});
