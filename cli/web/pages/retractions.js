// The record of what has been taken back, from which it can be restored.

import { api, may } from "../api.js";
import {
  badge,
  button,
  card,
  empty,
  fill,
  h,
  heading,
  load,
  notice,
  problem,
  stack,
  table,
  warnings,
  when,
} from "../dom.js";
import { caveats } from "../parts/retract.js";

/** @import { Schemas } from "../api.js" */

/** @type {Record<string, string>} */
const TONES = { retracted: "warn", restored: "good", purged: "bad" };

export function retractionsPage() {
  const title = heading(
    "Retractions",
    "What has been taken back from tables, the store and networks: by whom, when and why.",
  );
  if (!may("provenance")) {
    return [
      title,
      h(
        "div",
        { class: "card" },
        empty("No right to provenance", "The record needs a token with the right provenance."),
      ),
    ];
  }
  const [body, outcome] = [stack(), h("div", { class: "stack", tabindex: -1 })];
  /** @param {Schemas["Retraction"]} retraction */
  const restore = async ({ id, network, source }) => {
    const done = await api("post", "/api/restore", { body: { id, network } }).then(
      (found) => [notice(`Restored ${source}.`, "good"), ...caveats(found)],
      problem,
    );
    fill(outcome, done).focus();
    refresh();
  };
  const refresh = () =>
    load(body, async () => {
      const found = await api("get", "/api/retractions", {});
      const rows = found.items.map((own) => [
        badge(own.state, TONES[own.state]),
        own.state === "retracted" &&
          may("admin") &&
          button("Restore", () => restore(own), { class: "small", "aria-label": `Restore ${own.id}` }),
        [own.source, own.predicate && h("div", {}, h("code", { class: "faint" }, own.predicate))],
        own.reason,
        own.who,
        when(own.time),
        h("code", {}, own.id),
      ]);
      const headings = [
        { name: "State", class: "slim" },
        { name: "Action", unseen: true, class: "slim" },
        { name: "Source", class: "wrap" },
        { name: "Reason", class: "wrap" },
        "Who",
        "Time",
        "Id",
      ];
      const none = empty(
        "Nothing has been retracted",
        "Pick a row or a cell, follow its derivation to a source, and preview the impact.",
      );
      return [...warnings(found.warnings), rows.length ? table("All retractions", headings, rows) : none];
    });
  refresh();
  return [title, card("Record", null, outcome, body)];
}
