// Queries across sites: databases, their tables by location, policies, the query and its plan.

import { api, items, may, ownLocation } from "../api.js";
import { badge, button, card, empty, faint, field, fill, h, heading, load, notice, problem, stack } from "../dom.js";
import { tableEntry } from "../parts/catalog.js";
import { openDialog, report } from "../parts/dialog.js";
import { drawPlan } from "../parts/plan.js";
import { editPolicy, policyList } from "../parts/policies.js";
import { Results } from "../parts/results.js";

/** @import { Schemas } from "../api.js" */

const TPCH_QUERY = `SELECT l_orderkey, o_orderdate,
       round(sum(l_extendedprice * (1 - l_discount)), 2) AS revenue
FROM customer
JOIN orders ON c_custkey = o_custkey
JOIN lineitem ON l_orderkey = o_orderkey
WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15'
GROUP BY l_orderkey, o_orderdate
ORDER BY revenue DESC LIMIT 5`;

const draft = { sql: "", at: "" };

/** @param {AbortSignal} signal */
export function sitesPage(signal) {
  const [databases, navigator, policyPane] = [stack(), h("div", { class: "tree" }), stack()];
  const query = new QueryPanes(signal);
  const refreshPolicies = () =>
    load(policyPane, async () => {
      query.policies = await items("/api/policies", {});
      query.outdate();
      return policyList(query.policies, refreshPolicies);
    });
  /** @type {() => Promise<unknown>} */
  const refresh = () =>
    Promise.all([
      refreshPolicies(),
      load(databases, async () => {
        const [sites, tables] = await Promise.all([items("/api/sites", {}), items("/api/tables", {})]);
        fill(navigator, byLocation(sites, tables));
        query.suggest(sites, tables);
        return siteList(sites, refresh);
      }),
    ]);
  refresh();
  const tools = may("admin") && [
    button("Connect", () => connect(refresh), { class: "small" }),
    button("Use TPC-H", () => pickLayout(refresh), { class: "small" }),
  ];
  const add =
    may("admin") &&
    button("Add", () => editPolicy(null, refreshPolicies), { class: "small", "aria-label": "Add a policy" });
  const left = stack(
    card("Databases", tools, databases),
    card("Tables by location", null, navigator),
    card("Policies", add, policyPane),
  );
  return [
    heading("Sites", "Query databases in several countries as one, by a plan that obeys their policies."),
    h("div", { class: "columns aside-left wide" }, left, query.element),
  ];
}

/** The query, its plan and its rows. */
class QueryPanes {
  #editor = h("textarea", {
    rows: 8,
    spellcheck: "false",
    "aria-label": "Query over sites",
    placeholder: "SELECT … FROM site.table",
  });
  #at = h("input", { size: 14, list: "locations", disabled: !may("admin") });
  #locations = h("datalist", { id: "locations" });
  #optimizer = h("select", {}, ...["compliant", "traditional", "none"].map((name) => h("option", {}, name)));
  #plan = stack(empty("No plan yet", "Plan a query to see where each operator runs, and what crosses which border."));
  #verdict = h("div", { class: "row", role: "status" });
  #execute = button("Execute", () => this.#run(), { class: "primary", disabled: true });
  #results;
  #rows;
  /** @type {Schemas["Policy"][]} */
  policies = [];

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#results = new Results(signal);
    this.#rows = card("Result", null, this.#results.element);
    this.#rows.hidden = true;
    [this.#editor.value, this.#at.value] = [draft.sql, draft.at || (ownLocation() ?? "")];
    signal.addEventListener("abort", () => Object.assign(draft, { sql: this.#editor.value, at: this.#at.value }));
    const plan = button("Plan", () => this.#draw(), { class: "primary", disabled: !may("data") });
    const controls = h(
      "div",
      { class: "row ends" },
      field("Optimizer", this.#optimizer),
      field("Deliver at", this.#at),
      this.#locations,
      plan,
    );
    const pane = card(
      "Query",
      null,
      this.#editor,
      controls,
      !may("data") && faint("Planning needs a token with the right data."),
    );
    pane.addEventListener("input", () => this.outdate());
    this.element = stack(pane, card("Plan", [this.#verdict, this.#execute], this.#plan), this.#rows);
  }

  /**
   * @param {Schemas["Site"][]} sites
   * @param {Schemas["Table"][]} tables
   */
  suggest(sites, tables) {
    const locations = [...new Set(sites.map(({ location }) => location))];
    fill(this.#locations, ...locations.map((value) => h("option", { value })));
    const isTpch = tables.some(({ name }) => name === "db_na.lineitem");
    if (isTpch) this.#editor.value ||= TPCH_QUERY;
    this.#at.value ||= isTpch ? "europe" : (locations[0] ?? "");
  }

  /** The verdict was on another query, or under other policies. */
  outdate() {
    this.#execute.disabled = true;
    if (this.#verdict.firstChild) fill(this.#verdict, badge("out of date; plan again", "warn"));
  }

  get #statement() {
    return { sql: this.#editor.value, at: this.#at.value.trim() || null };
  }

  #draw() {
    const optimizer = /** @type {Schemas["Optimizer"]} */ (this.#optimizer.value);
    const asked = this.#statement;
    [this.#execute.disabled, this.#rows.hidden] = [true, true];
    fill(this.#verdict, badge("planning…"));
    load(this.#plan, async () => {
      try {
        const plan = await api("post", "/api/plan", { body: { ...asked, optimizer } });
        const drawing = await drawPlan(plan, this.policies);
        const isCurrent =
          JSON.stringify([asked, optimizer]) === JSON.stringify([this.#statement, this.#optimizer.value]);
        fill(
          this.#verdict,
          plan.compliant ? badge("compliant", "good") : badge("not compliant, so it cannot run", "bad"),
        );
        this.#execute.disabled = !plan.compliant;
        if (!isCurrent) this.outdate();
        return [
          drawing,
          plan.compliant &&
            optimizer !== "compliant" &&
            notice("Execute runs the compliant optimizer's plan, which ships no more than this one."),
          !plan.enforced &&
            faint("These sites have no hosts, so one process reads them all: residency is checked, not enforced."),
        ];
      } catch (error) {
        fill(this.#verdict, badge("no plan", "bad"));
        return problem(error);
      }
    });
  }

  async #run() {
    this.#rows.hidden = false;
    await this.#results.run(this.#statement);
    this.#rows.scrollIntoView({ block: "nearest" });
  }
}

/**
 * @param {Schemas["Site"][]} sites
 * @param {() => void} onChange
 */
function siteList(sites, onChange) {
  if (sites.length === 0) return empty("No databases", "Connect your own, or try five sites with TPC-H data.");
  const entries = sites.map(({ name, location, kind, source, mode }) => {
    const action = () => api("delete", "/api/site", { query: { name } }).then(report).then(onChange);
    const content = [h("pre", {}, source), faint("Its policies go with it. Its data stays as it is.")];
    const drop = () => openDialog({ title: `Remove ${name}`, content, verb: "Remove", isDangerous: true, action });
    return h(
      "li",
      { class: "row", title: source },
      h("strong", {}, name),
      faint(`${kind} in ${location}`),
      mode === null && badge("out of reach", "bad"),
      may("admin") && button("Remove", drop, { class: "small push", "aria-label": `Remove ${name}` }),
    );
  });
  return h("ul", { class: "entries" }, entries);
}

/**
 * @param {Schemas["Site"][]} sites
 * @param {Schemas["Table"][]} tables
 */
function byLocation(sites, tables) {
  if (sites.length === 0) return faint("The tables of each database show here.");
  return [...Map.groupBy(sites, ({ location }) => location).keys()].flatMap((location) => [
    h("h3", {}, location),
    ...tables
      .filter(({ kind, source }) => kind === "site" && source === location)
      .map((table) => tableEntry(table, table.name, null)),
  ]);
}

/** @param {() => void} onChange */
function connect(onChange) {
  const [name, location] = [
    h("input", { required: true, placeholder: "db_eu" }),
    h("input", { required: true, placeholder: "europe" }),
  ];
  const [source, variable] = [h("input", { required: true }), h("input", { placeholder: "DB_EU_PASSWORD" })];
  const examples = new Map([
    ["postgres", "postgresql://reader@db.example/shop"],
    ["files", "/data/shop"],
    ["host", "db.example:4433"],
  ]);
  const kind = h("select", {}, ...[...examples.keys()].map((own) => h("option", {}, own)));
  const secret = stack(
    field("The server's variable with the password", variable),
    faint("A password is named, and never typed or stored."),
  );
  const adapt = () => {
    [source.placeholder, secret.hidden] = [examples.get(kind.value) ?? "", kind.value !== "postgres"];
  };
  kind.addEventListener("change", adapt);
  adapt();
  const action = async () => {
    const site = { name: name.value, location: location.value, kind: kind.value, source: source.value };
    report(
      await api("post", "/api/sites", { body: { ...site, password_env: (!secret.hidden && variable.value) || null } }),
    );
    onChange();
  };
  const content = [
    field("Name", name),
    field("Location", location),
    field("Kind", kind),
    field("Address", source),
    secret,
  ];
  openDialog({ title: "Connect a database", content, verb: "Connect", action });
}

/** @param {() => void} onChange */
function pickLayout(onChange) {
  const layout = h(
    "select",
    {},
    h("option", { value: "owner" }, "By owner: customers with their orders, suppliers with their stock"),
    h("option", { value: "trade" }, "By trade: orders with their line items, parts with their stock"),
  );
  const action = async () => {
    report(await api("post", "/api/sites/tpch", { body: { layout: /** @type {Schemas["Layout"]} */ (layout.value) } }));
    onChange();
  };
  const text =
    "This makes five small sites in the home, with policies. They replace those of an earlier layout, and their policies.";
  openDialog({ title: "Use TPC-H", content: [faint(text), field("Layout", layout)], verb: "Make the sites", action });
}
