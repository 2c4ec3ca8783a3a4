// Running networks: their cells, propagators and hosts, as they are now.

import { api, items, may } from "../api.js";
import {
  badge,
  button,
  card,
  counted,
  empty,
  faint,
  field,
  fill,
  h,
  heading,
  load,
  pairs,
  poll,
  row,
  stack,
  table,
  update,
} from "../dom.js";
import { Derivation } from "../parts/derivation.js";
import { Graph } from "../parts/graph.js";

/** @import { Schemas } from "../api.js" */
/** @typedef {Schemas["NetworkNode"]} Part */

const PAGE = 50;

/** @param {AbortSignal} signal */
export function networksPage(signal) {
  const [body, chooser] = [stack(), h("div", { class: "push" })];
  load(body, async () => {
    const networks = await items("/api/networks", {});
    const options = networks.map(({ address, name, host }) =>
      h("option", { value: address }, name === null ? `${address}, out of reach` : `${name} on ${host}`),
    );
    const select = h("select", {}, options);
    let leaving = new AbortController();
    const view = () => {
      leaving.abort();
      leaving = new AbortController();
      return networkView(select.value, AbortSignal.any([signal, leaving.signal]));
    };
    if (networks.length === 0) {
      const text = "Name a host of any running network, and an identity that it answers:";
      return h(
        "div",
        { class: "card" },
        empty("No networks", text, "propnet serve --connect oslo:4433 --identity certs/admin"),
      );
    }
    select.addEventListener("change", () => fill(body, view()));
    fill(chooser, field("Network", select));
    return view();
  });
  return [row(heading("Networks", "Cells, propagators and hosts, as they are now."), chooser), body];
}

/**
 * @param {string} network
 * @param {AbortSignal} signal
 */
function networkView(network, signal) {
  const [trouble, summary, hosts] = [stack(), h("div", { class: "row" }), new Graph("Links")];
  const search = h("input", {
    type: "search",
    placeholder: "Search by name",
    "aria-label": "Search cells and propagators",
  });
  const derivation = new Derivation(() => refresh());
  const inspector = new Inspector(network, derivation, search, () => refresh());
  const graph = new Graph("Cells and propagators", () => refresh());
  const refresh = poll(signal, trouble, async () => {
    const found = await api("get", "/api/network", { query: { network, search: search.value } });
    const keys = keysOf(found.nodes);
    const wanted = found.nodes.findIndex((node) => node.kind === "cell" && search.value === `"${node.name}"`);
    if (!keys.includes(graph.picked ?? "") && wanted >= 0) graph.picked = keys[wanted];
    const contradictions = found.nodes.reduce((all, node) => all + (node.contradictions ?? 0), 0);
    const facts = [found.cells, found.propagators, found.omitted, contradictions, found.nodes.length === 0];
    update(summary, facts, () => [
      faint(`${counted(found.cells, "cell")}, ${counted(found.propagators, "propagator")}`),
      contradictions > 0 && badge(counted(contradictions, "contradiction"), "bad"),
      found.omitted > 0 && badge("not all are drawn; search for the rest", "warn"),
      found.nodes.length === 0 && badge(search.value ? "nothing has that name" : "no cell may be shown"),
    ]);
    await Promise.all([
      graph.draw(
        found.nodes.map((node, at) => ({ key: keys[at] ?? "", ...look(node) })),
        found.edges.map((ends) => ({ ends })),
      ),
      drawHosts(hosts, found.hosts),
      inspector.show(found.nodes[keys.indexOf(graph.picked ?? "")]),
    ]);
  });
  search.addEventListener("input", refresh);
  return [
    trouble,
    card("Graph", [summary, search], graph.element),
    h(
      "div",
      { class: "columns aside-right" },
      card("Cell", null, inspector.element),
      card("Hosts", null, hosts.element),
    ),
    derivation.element,
  ];
}

/** The cell that is picked, with its elements. */
class Inspector {
  #head = stack();
  #elements = stack();
  #filter = h("input", { type: "search", placeholder: "Filter by key", "aria-label": "Filter by key", hidden: true });
  #offset = 0;
  #cell = "";
  #network;
  #derivation;
  #search;
  #refresh;
  element = stack(this.#head, this.#filter, this.#elements);

  /**
   * @param {string} network
   * @param {Derivation} derivation
   * @param {HTMLInputElement} search
   * @param {() => void} refresh
   */
  constructor(network, derivation, search, refresh) {
    this.#network = network;
    this.#derivation = derivation;
    this.#search = search;
    this.#refresh = refresh;
    this.#filter.addEventListener("input", () => this.#turnTo(0));
  }

  /** @param {Part | undefined} node */
  async show(node) {
    const cell = node?.kind === "cell" && node.count === 1 ? node.name : "";
    if (cell !== this.#cell) [this.#cell, this.#offset, this.#filter.value] = [cell, 0, ""];
    update(this.#head, node ?? null, () =>
      node ? this.#describe(node) : empty("Nothing is picked", "Pick a cell to see its values, and why it has them."),
    );
    this.#filter.hidden = !cell || ((node?.elements ?? 0) <= 10 && !this.#filter.value);
    if (!cell || node?.elements == null) return update(this.#elements, null, () => null);
    const query = { network: this.#network, cell, search: this.#filter.value, offset: this.#offset };
    const page = await api("get", "/api/network/elements", { query });
    update(this.#elements, [query, page], () => this.#list(cell, page));
  }

  /** @param {Part} node */
  #describe({ kind, name, count, members, lattice, mirrored, elements }) {
    /** @type {(label: string, search: string) => HTMLElement} */
    const finder = (label, search) =>
      button(
        label,
        () => {
          this.#search.value = search;
          this.#refresh();
        },
        { class: "small", "data-key": label },
      );
    const isCell = kind === "cell" && count === 1;
    const whole =
      isCell &&
      may("provenance") &&
      elements !== 0 &&
      button("Why", () => this.#explain(name, null), { class: "small push", "data-key": "why" });
    return [
      row(h("h3", {}, name), badge(count > 1 ? counted(count, kind) : kind), mirrored && badge("mirrored"), whole),
      lattice !== null && pairs([["Holds", h("code", {}, lattice)]]),
      members.length > 1 && faint("These are folded into one. Open one, or search for a part of their names."),
      members.length > 1 && row(members.map((member) => finder(member, `"${member}"`))),
    ];
  }

  /**
   * @param {string} cell
   * @param {Schemas["Elements"]} page
   */
  #list(cell, { total, elements }) {
    if (total === 0) return faint(this.#filter.value ? "No key has that in it." : "It has no value.");
    const rows = elements.map(({ key, value, contradiction }) => [
      ...(may("provenance")
        ? [
            h(
              "button",
              { type: "button", class: "link", "data-key": `why ${key}`, "aria-label": `Why ${key ?? cell}` },
              "Why",
            ),
          ]
        : []),
      key ?? "",
      [contradiction && badge("contradiction", "bad"), contradiction && " ", value !== "contradiction" && value],
    ]);
    const headings = [
      ...(may("provenance") ? [{ name: "Derivation", unseen: true, class: "slim" }] : []),
      "Key",
      { name: "Value", class: "wrap" },
    ];
    /** @param {number} at */
    const pickable = (at) =>
      may("provenance") ? { class: "pickable", onclick: () => this.#explain(cell, elements[at]?.key ?? null) } : {};
    const [first, last] = [this.#offset, this.#offset + elements.length];
    /** @type {(label: string, to: number, can: boolean) => HTMLElement} */
    const turner = (label, to, can) =>
      button(label, () => can && this.#turnTo(to), {
        class: "small",
        "data-key": label,
        "aria-disabled": String(!can),
      });
    return [
      table("Elements", headings, rows, pickable),
      total > PAGE &&
        row(
          faint(`${first + 1} to ${last} of ${total.toLocaleString("en")}`),
          turner("Previous", first - PAGE, first > 0),
          turner("Next", last, last < total),
        ),
    ];
  }

  /** @param {number} offset */
  #turnTo(offset) {
    this.#offset = Math.max(0, offset);
    this.#refresh();
  }

  /**
   * @param {string} cell
   * @param {string | null} key
   */
  #explain(cell, key) {
    const body = { network: this.#network, cell, key };
    this.#derivation.show(key === null ? cell : `${cell}[${key}]`, () => api("post", "/api/network/why", { body }));
  }
}

/**
 * Propagators may share a name.
 * @param {Part[]} nodes
 */
function keysOf(nodes) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return nodes.map(({ kind, name }) => {
    const key = `${kind} ${name}`;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return `${key} ${seen.get(key)}`;
  });
}

/** @param {Part} node */
function look({ kind, name, count, matches, lattice, mirrored, elements, contradictions, value }) {
  const classes = `${count > 1 ? "folded" : ""} ${matches ? "accent" : ""}`;
  if (kind === "propagator")
    return { lines: [count > 1 ? `${name} × ${count}` : name], classes: `operation ${classes}` };
  const content = value ?? (elements === null ? "" : counted(elements, "element"));
  const traits = [count > 1 && counted(count, "cell"), lattice === "view" && "view", mirrored && "mirrored"].filter(
    Boolean,
  );
  const lines = [name, traits.join(", "), contradictions ? `✕ ${counted(contradictions, "contradiction")}` : content];
  return { lines: lines.filter(Boolean), classes: `${classes} ${contradictions ? "bad" : ""}`, least: 136 };
}

/**
 * @param {Graph} graph
 * @param {Schemas["Host"][]} hosts The first is the one that is asked.
 */
function drawHosts(graph, hosts) {
  const shown = hosts.toSorted((one, other) => Number(one.link === "up") - Number(other.link === "up")).slice(0, 200);
  const shapes = shown.map(({ name, standing, link }) => {
    const state = standing === "member" ? (link === "up" ? "✓ link up" : "✕ no link") : standing;
    const look =
      link === "self"
        ? { lines: [name, "asked"], classes: "accent" }
        : { lines: [name, state], classes: link === "up" ? "good" : "bad" };
    return { key: name, least: 100, ...look };
  });
  const edges = shown.slice(1).map(({ link }, at) => ({ ends: [0, at + 1], classes: link === "up" ? "good" : "bad" }));
  return graph.draw(shapes, edges, "right");
}
