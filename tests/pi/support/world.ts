// A scratch home and project, with a scripted model, and turnback installed as a user installs it.

import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import type { TestContext } from "node:test";
import { promisify } from "node:util";
import { Model } from "./model.ts";
import { Pi } from "./pi.ts";

const REPOSITORY = path.resolve(import.meta.dirname, "../../..");
export const TURNBACK = path.resolve(REPOSITORY, process.env.TURNBACK ?? "target/debug/turnback");
/** Loads an extension that does what other people's extensions and Pi's own screens do. */
export const NEIGHBOUR = ["--extension", path.join(import.meta.dirname, "neighbour.ts")];

export class World {
  readonly dir = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "turnback-pi-")));
  readonly home = path.join(this.dir, "home");
  readonly model = new Model();
  root = path.join(this.dir, "project");
  readonly env: NodeJS.ProcessEnv = {
    PATH: [path.join(this.dir, "bin"), path.join(REPOSITORY, "node_modules/.bin"), process.env.PATH].join(
      ":",
    ),
    HOME: this.home,
    PI_OFFLINE: "1",
    TURNBACK_WATCH: "off",
    GIT_CONFIG_NOSYSTEM: "1",
    NODE_COMPILE_CACHE: path.join(REPOSITORY, "node_modules/.cache/compiled"),
  };
  readonly #started: Pi[] = [];

  static async create(): Promise<World> {
    const world = new World();
    await world.model.offerTo(world.home);
    fs.mkdirSync(world.root);
    world.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    return world;
  }

  /** A world that lasts for one test, and a Pi in it. */
  static async forTest(t: TestContext, args: string[] = []): Promise<{ world: World; pi: Pi }> {
    const world = await World.create();
    t.after(() => world.close());
    await world.run(TURNBACK, "install", "pi");
    return { world, pi: await world.start(args) };
  }

  async start(args: string[] = [], cwd = this.root): Promise<Pi> {
    const pi = new Pi(args, cwd, this.env);
    this.#started.push(pi);
    await pi.request("get_state");
    return pi;
  }

  async run(program: string, ...args: string[]): Promise<string> {
    const running = promisify(execFile)(program, args, { cwd: this.root, env: this.env });
    running.child.stdin?.end();
    return (await running).stdout;
  }

  async turnback<T>(...args: string[]): Promise<T> {
    return JSON.parse(await this.run(TURNBACK, "--json", ...args)) as T;
  }

  /** The message of each turn in turnback's history, oldest first. */
  async turns(): Promise<string[]> {
    const log = await this.turnback<{ kind: string; message: string }[]>("log");
    return log
      .filter(({ kind }) => kind === "begin")
      .map(({ message }) => message)
      .reverse();
  }

  write(name: string, text: string): void {
    const file = path.join(this.root, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text);
  }

  configure(settings: string): void {
    this.write("../home/.config/turnback/config.toml", settings);
  }

  /** Every file in the project but git's, with its text trimmed. */
  files(): Record<string, string> {
    const names = fs.readdirSync(this.root, { recursive: true, encoding: "utf8" });
    const files = names.filter(
      (name) => !name.startsWith(".git/") && fs.statSync(path.join(this.root, name)).isFile(),
    );
    return Object.fromEntries(
      files.map((name) => [name, fs.readFileSync(path.join(this.root, name), "utf8").trim()]),
    );
  }

  /** Sends one more prompt, and gives the earlier ones that the model is sent with it. */
  async context(pi: Pi): Promise<string[]> {
    await pi.prompt("next");
    return this.model.heard.slice(0, -1);
  }

  async close(): Promise<void> {
    await Promise.all(this.#started.map((pi) => pi.quit()));
    this.model.close();
    fs.rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
