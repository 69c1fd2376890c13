// `/checkpoint`: what the checkpoints take on disk, and deleting some of them.

import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Cli } from "./cli.ts";
import type { Mover } from "./move.ts";
import { choose, plural, printable, summary } from "./text.ts";

interface Session {
  name: string;
  checkpoints: number;
  last_used: string;
  in_use: boolean;
}

interface Store {
  id: string;
  size: number;
  in_use: boolean;
  orphaned: boolean;
  roots: { path: string; sessions: Session[] }[];
}

/** Something to delete, with the arguments of each `forget` that does it. */
interface Target {
  what: string;
  isInUse: boolean;
  commands: string[][];
}

/** A list of things to pick from. */
type Row = readonly [string, Target | Store | "here" | "all"];

export async function storage(ctx: ExtensionCommandContext, { cli }: Mover): Promise<void> {
  let view = "here";
  for (;;) {
    const stores: Store[] = await cli.runPlain(ctx, view === "here" ? ["stores", "--here"] : ["stores"]);
    const shown = view === "here" ? stores[0] : stores.find(({ id }) => id === view);
    const [title, rows]: [string, Row[]] =
      shown || view === "here" ? oneStore(shown, cli.session(ctx)) : allStores(stores);
    const picked = await choose(ctx, [title], rows);
    if (!picked) return;
    if (typeof picked === "string") view = picked;
    else if ("id" in picked) view = picked.id;
    else await remove(ctx, cli, picked);
  }
}

function oneStore(store: Store | undefined, current: string): [string, Row[]] {
  const all: Row = ["All folders…", "all"];
  if (!store) return ["This folder has no checkpoints yet.", [all]];
  const sessions = store.roots.flatMap((root) => root.sessions);
  const rows = sessions.map(({ name, checkpoints, last_used, in_use }, index): Row => {
    const count = plural(checkpoints, "checkpoint");
    const state = name === current ? ", this conversation" : in_use ? ", in use" : "";
    const target = {
      what: `the ${count} of session ${printable(name)}`,
      isInUse: in_use || name === current,
      commands: [["--store", store.id, `--session=${name}`]],
    };
    return [`${String(index + 1)}. ${localTime(last_used)}  ${summary(name, 16)}  ${count}${state}`, target];
  });
  const whole = {
    what: `all checkpoints of ${place(store)}`,
    isInUse: store.in_use,
    commands: [["--store", store.id]],
  };
  const title = `Checkpoints of ${place(store)}: ${size([store])}\nPick a session to delete.`;
  return [title, [...rows, ["Delete all of these…", whole], all]];
}

function allStores(stores: Store[]): [string, Row[]] {
  const rows = stores.map((store, index): Row => {
    const state = store.in_use ? ", in use" : store.orphaned ? ", orphaned" : "";
    return [`${String(index + 1)}. ${place(store)}  ${size([store])}${state}`, store];
  });
  const orphans = stores.filter((store) => store.orphaned && !store.in_use);
  if (orphans.length > 0) {
    const what = `the checkpoints of ${plural(orphans.length, "missing folder")}`;
    const commands = orphans.map(({ id }) => ["--store", id]);
    rows.push([`Delete the orphans (${size(orphans)})…`, { what, isInUse: false, commands }]);
  }
  return [`Checkpoints of all folders: ${size(stores)}`, [...rows, ["This folder…", "here"]]];
}

async function remove(ctx: ExtensionCommandContext, cli: Cli, { what, isInUse, commands }: Target) {
  if (isInUse) {
    ctx.ui.notify(`A running agent is using ${what}, so they stay.`, "warning");
    return;
  }
  const title = [`Delete ${what}?`, "This cannot be taken back. Files and conversations stay as they are."];
  if (
    !(await choose(ctx, title, [
      ["Cancel", false],
      ["Delete", true],
    ]))
  )
    return;
  // turnback checks again for a running agent, under its lock.
  for (const command of commands) await cli.runPlain(ctx, ["forget", ...command]);
  ctx.ui.notify(`Deleted ${what}.`, "info");
}

function place({ id, roots }: Store): string {
  return printable(roots.map(({ path }) => path).join(", ") || `store ${id}`);
}

function size(stores: Store[]): string {
  const mebibytes = stores.reduce((sum, store) => sum + store.size, 0) / 2 ** 20;
  return mebibytes < 1024 ? `${mebibytes.toFixed(1)} MiB` : `${(mebibytes / 1024).toFixed(1)} GiB`;
}

/** As `2026-01-31 14:05`. */
function localTime(time: string): string {
  return new Date(time).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });
}
