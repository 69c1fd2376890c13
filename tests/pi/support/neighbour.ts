// Another extension beside turnback's. It also stands in for `/tree`, which RPC mode lacks.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function neighbour(pi: ExtensionAPI): void {
  const command = (name: string, run: (text: string) => void) => {
    pi.registerCommand(name, {
      handler: (text) => {
        run(text);
        return Promise.resolve();
      },
    });
  };
  command("inject", (text) => {
    pi.sendUserMessage(text, { deliverAs: "followUp" });
  });
  command("nudge", (content) => {
    pi.sendMessage({ customType: "nudge", content, display: true }, { triggerTurn: true });
  });

  let vetoes = false;
  command("veto", () => (vetoes = !vetoes));
  pi.on("session_before_tree", () => ({ cancel: vetoes }));

  pi.registerCommand("jump", {
    handler: async (args, ctx) => {
      const [entry = "", summary] = args.split(" ");
      await ctx.navigateTree(entry, { summarize: summary !== undefined });
    },
  });
}
