// The drawing of why something is as it is, from which its sources can be taken back.

import { badge, button, card, faint, fill, h, load, nullable, pairs, row, stack } from "../dom.js";
import { Graph } from "./graph.js";
import { previewImpact, retracted } from "./retract.js";

/** @import { Schemas } from "../api.js" */
/** @typedef {Schemas["DerivationNode"]} Step */

/** @type {Record<Schemas["Role"], string>} */
const CLASSES = { result: "accent", operation: "operation", intermediate: "", source: "source" };

export class Derivation {
  #body = stack();
  #onChange;
  element = h("div", { tabindex: -1, hidden: true });

  /** @param {() => void} onChange It is called after a retraction or a restore. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * @param {string} subject
   * @param {() => Promise<Schemas["Derivation"]>} ask
   */
  async show(subject, ask) {
    const opener = document.activeElement;
    const close = () => {
      this.hide();
      if (opener instanceof HTMLElement) opener.focus();
    };
    this.#body = stack();
    const tools = [faint(subject), button("Close", close, { class: "small" })];
    fill(this.element, card("Derivation", tools, this.#body)).hidden = false;
    this.element.focus({ preventScroll: true });
    await load(this.#body, async () => this.#draw(await ask()));
    this.element.scrollIntoView({ block: "nearest" });
  }

  hide() {
    this.element.hidden = true;
  }

  /** @param {Schemas["Derivation"]} derivation */
  async #draw({ nodes, edges, notes }) {
    const details = h("div", { class: "stack", role: "group", "aria-label": "Picked step", "aria-live": "polite" });
    const graph = new Graph("Steps", (key) => {
      const node = nodes[Number(key)];
      if (node) fill(details, this.#details(node));
    });
    const shapes = nodes.map((node, at) => ({
      key: String(at),
      lines: [shortName(node), node.caption].filter(Boolean),
      classes: CLASSES[node.role],
    }));
    const furthest = nodes.findLastIndex((node) => node.role === "source");
    graph.pick(String(Math.max(0, furthest)));
    await graph.draw(
      shapes,
      edges.map((ends) => ({ ends })),
    );
    return [graph.element, ...notes.map(faint), details];
  }

  /** @param {Step} node */
  #details(node) {
    const title = row(h("h3", {}, node.name), badge(node.role, node.role === "source" ? "warn" : ""));
    const records = node.records.map((record) => {
      const { name, target, values } = record;
      if (target === null) {
        const why = "Its source has changed or gone since it was read, so it cannot be retracted from here.";
        return h("li", { class: "stack close" }, h("strong", {}, name), faint(why));
      }
      const words = target.kind === "records" ? `${name} of ${shortName(node)}` : name;
      const preview = () => previewImpact(words, target, (outcome) => this.#retracted(words, target, outcome));
      const label = { class: "small push", "aria-label": `Preview impact of ${words}` };
      const content = values.length
        ? pairs(values.map(({ column, text }) => [column, nullable(text)]))
        : faint("Its values have changed since, are on another host, or need the right data.");
      const head = row(h("strong", {}, name), button("Preview impact", preview, label));
      return h("li", { class: "stack close" }, head, content);
    });
    const texts = [node.code && h("pre", {}, node.code), ...node.details.map(faint)];
    return [title, ...texts, h("ul", { class: "entries long" }, records)];
  }

  /**
   * @param {string} name
   * @param {Schemas["Target"]} target
   * @param {Schemas["Outcome"]} outcome
   */
  #retracted(name, target, outcome) {
    const done = retracted(name, target, outcome, this.#onChange);
    fill(this.#body, done);
    // The dialog gives the focus back as it closes, to a button that is gone by then.
    setTimeout(() => done.focus());
    this.#onChange();
  }
}

/**
 * The end of a path tells more than its start.
 * @param {Step} node
 */
function shortName({ name }) {
  return /^(\/|(s3|kafka|postgresql):\/\/)/.test(name) ? (name.split("/").pop() ?? name) : name;
}
