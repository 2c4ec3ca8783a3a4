// The SQL console, beside the catalog.

import { api, items, may, ownLocation } from "../api.js";
import { button, card, empty, faint, field, fill, h, heading, load, stack } from "../dom.js";
import { tableEntry } from "../parts/catalog.js";
import { Derivation } from "../parts/derivation.js";
import { Results } from "../parts/results.js";

/** @import { Schemas } from "../api.js" */

/** What has been typed outlasts a visit to another page, and is stored nowhere. */
const draft = { sql: "", at: "" };

/** @param {AbortSignal} signal */
export function sqlPage(signal) {
  const derivation = new Derivation(() => results.refresh());
  const results = new Results(signal, (table, record) =>
    derivation.show(`row ${record} of ${table}`, () => api("post", "/api/why", { body: { table, records: [record] } })),
  );
  const editor = h("textarea", {
    rows: 5,
    spellcheck: "false",
    "aria-label": "Statements",
    placeholder: "SELECT * FROM …",
  });
  const at = h("input", { size: 12, placeholder: ownLocation() ?? "for sites", disabled: !may("admin") });
  [editor.value, at.value] = [draft.sql, draft.at];
  signal.addEventListener("abort", () => Object.assign(draft, { sql: editor.value, at: at.value }));

  const run = async () => {
    if (!editor.value.trim()) return editor.focus();
    derivation.hide();
    await results.run({ sql: editor.value, at: at.value.trim() || null });
    catalog.refresh();
  };
  const catalog = catalogCard((query) => {
    editor.value = query;
    editor.scrollIntoView({ block: "nearest" });
    run();
  });
  editor.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run();
  });
  const controls = h(
    "div",
    { class: "row ends" },
    button("Run", run, { class: "primary", title: "Ctrl+Enter" }),
    field("Deliver at", at, "push"),
  );
  fill(results.element, empty("No rows yet", "Open a table in the catalog, or write a query and press Ctrl+Enter."));
  const work = may("data")
    ? [card("Statements", null, editor, controls), card("Result", null, results.element), derivation.element]
    : card("Statements", null, empty("No right to data", "Running statements needs a token with the right data."));
  return [
    heading("SQL", "Query tables, streams and sites, and trace any row back to its sources."),
    h("div", { class: "columns aside-left" }, stack(work), catalog.element),
  ];
}

/** @param {(query: string) => void} onQuery */
function catalogCard(onQuery) {
  const [list, filter] = [
    h("div", { class: "tree" }),
    h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the catalog" }),
  ];
  /** @type {Schemas["Table"][] | undefined} */
  let tables;
  const render = () => {
    if (!tables?.length)
      return empty("No tables yet", "Make one from a file:", "CREATE TABLE sales AS\nSELECT * FROM 'sales.csv'");
    const found = tables.filter(({ name }) => name.toLowerCase().includes(filter.value.toLowerCase()));
    const groups = [
      ...Map.groupBy(found.slice(0, 500), ({ kind }) => ({ stream: "Streams", site: "Sites" })[kind] ?? "Tables"),
    ];
    groups.sort(([one], [other]) => other.localeCompare(one));
    const entries = groups.flatMap(([title, own]) => [
      h("h3", {}, title),
      ...own.map((table) => tableEntry(table, table.name, may("data") ? onQuery : null)),
    ]);
    return [
      ...entries,
      found.length === 0 && faint("No name has that in it."),
      found.length > 500 && faint("Filter to see the rest."),
    ];
  };
  const refresh = async () => {
    const now = await items("/api/tables", {}).catch(() => tables);
    if (JSON.stringify(now) === JSON.stringify(tables)) return;
    tables = now;
    fill(list, render());
  };
  load(list, async () => {
    tables = await items("/api/tables", {});
    return render();
  });
  filter.addEventListener("input", () => fill(list, render()));
  const element = card("Catalog", null, filter, list);
  element.classList.add("first");
  return { element, refresh };
}
