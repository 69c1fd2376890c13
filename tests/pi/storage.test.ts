import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { World } from "./support/world.ts";

test("/checkpoint deletes after confirming, and spares what a running Pi is using", async (t) => {
  const { world, pi } = await World.forTest(t);
  const [empty] = await pi.command("/checkpoint", null);
  assert.match(empty?.title ?? "", /no checkpoints yet/);
  await pi.prompt("write a.txt one");
  await pi.quit();

  // This one has only resumed its conversation, and has taken no checkpoint.
  const resumed = await world.start(["--continue"]);
  const other = await world.start();
  await other.prompt("write b.txt two");
  const [here] = await other.command("/checkpoint", /this conversation$/, /in use$/, /^Delete all/, null);
  assert.match(here?.title ?? "", /project: \d+\.\d MiB/);
  assert.match(other.notice, /running agent is using/);

  await resumed.quit();
  await other.command("/checkpoint", /^2\..* 2 checkpoints$/, "Cancel", null);
  assert.deepEqual(await world.turns(), ["write a.txt one", "write b.txt two"]);
  await other.command("/checkpoint", /^2\./, "Delete", null);
  assert.deepEqual(await world.turns(), ["write b.txt two"]);

  world.write("../gone/file.txt", "text");
  await world.turnback("-C", "../gone", "snapshot");
  rmSync(`${world.dir}/gone`, { recursive: true });
  const dialogs = await other.command("/checkpoint", /^All folders/, /^Delete the orphans/, "Delete", null);
  assert.match(dialogs[1]?.options.join("\n") ?? "", /gone .* MiB, orphaned/);
  assert.equal((await world.turnback<unknown[]>("stores")).length, 1);
  await other.command("/undo");
  assert.deepEqual(world.files(), { "a.txt": "one" });
});
