// A drawing of a graph, whose nodes can be picked by mouse or by keyboard.

import { api } from "../api.js";
import { fill, h, svg } from "../dom.js";

/** @import { Schemas } from "../api.js" */

/**
 * @typedef {object} Shape
 * @property {string} key What it is known by from one drawing to the next.
 * @property {string[]} lines
 * @property {string} [classes]
 * @property {number} [least] How wide it is at least, for lines that change.
 */

/** @typedef {{ ends: number[], classes?: string }} Edge */

const [NARROWEST, WIDEST, LINE, PADDING] = [64, 240, 17, 14];
/** Text that is made smaller than this to fit can hardly be read. */
const SMALLEST_FIT = 0.7;

const narrow = matchMedia("(width < 720px)");
const ruler = /** @type {CanvasRenderingContext2D} */ (h("canvas").getContext("2d"));

export class Graph {
  #sheet = h("div", { class: "sheet" });
  #frame = h("div", { class: "frame" }, this.#sheet);
  #viewport = h("div", { class: "viewport" }, this.#frame);
  /** @type {{ structure: string, sizes: number[][], placement: Schemas["Placement"] } | undefined} */
  #laidOut;
  /** @type {number | undefined} */
  #zoom;
  #scale = 1;
  #turn = 0;
  #onPick;
  /** @type {(() => unknown) | undefined} */
  #onResize;
  /** @type {string | undefined} */
  picked;

  /**
   * @param {string} label
   * @param {(key: string) => void} [onPick] Without it, the nodes are no buttons.
   */
  constructor(label, onPick) {
    this.#onPick = onPick;
    /** @type {(text: string, name: string, factor: number) => HTMLElement} */
    const zoomer = (text, name, factor) =>
      h("button", { type: "button", class: "small", "aria-label": name, onclick: () => this.#zoomBy(factor) }, text);
    const zoom = h("div", { class: "zoom row" }, zoomer("−", "Zoom out", 0.8), zoomer("+", "Zoom in", 1.25));
    if (!onPick) this.#viewport.tabIndex = 0;
    this.element = h("div", { class: "graph", role: "group", "aria-label": label }, this.#viewport, onPick && zoom);
    new ResizeObserver(() => {
      this.#resize();
      this.#onResize?.();
    }).observe(this.element);
  }

  /**
   * Nodes keep their places for as long as the graph has the same ones.
   * @param {Shape[]} shapes
   * @param {Edge[]} edges
   * @param {Schemas["Direction"]} [wanted] By default, along the screen's longer side.
   */
  async draw(shapes, edges, wanted) {
    const direction = wanted ?? (narrow.matches ? "down" : "right");
    this.#onResize = () => wanted || direction === (narrow.matches ? "down" : "right") || this.draw(shapes, edges);
    const [turn, ends] = [++this.#turn, edges.map((edge) => edge.ends)];
    const structure = JSON.stringify([direction, shapes.map(({ key, lines }) => [key, lines.length]), ends]);
    const isNew = this.#laidOut?.structure !== structure;
    if (isNew) {
      const sizes = shapes.map(measure);
      const placement = await api("post", "/api/layout", { body: { direction, sizes, edges: ends } });
      if (turn !== this.#turn) return;
      [this.#laidOut, this.#zoom] = [{ structure, sizes, placement }, undefined];
    }
    if (!this.#laidOut) return;
    const { sizes, placement } = this.#laidOut;
    const [width, height] = placement.size;
    const paths = placement.paths.map((points, at) => drawEdge(points, edges[at]?.classes));
    const nodes = shapes.map((shape, at) => this.#node(shape, sizes[at] ?? [], placement.centres[at] ?? []));
    fill(this.#sheet, svg("svg", { width, height, "aria-hidden": "true" }, paths.flat()), nodes);
    this.#resize();
    if (isNew) this.#reveal();
  }

  /** @param {string} key */
  pick(key) {
    this.picked = key;
    for (const node of this.#sheet.querySelectorAll("button")) {
      node.setAttribute("aria-pressed", String(node.dataset.key === key));
    }
    this.#onPick?.(key);
  }

  /**
   * @param {Shape} shape
   * @param {number[]} size
   * @param {number[]} centre
   */
  #node({ key, lines, classes = "" }, [width = 0, height = 0], [x = 0, y = 0]) {
    const attributes = { class: `node ${classes}`, title: lines.join("\n"), "data-key": key };
    const texts = lines.map((line) => h("span", {}, line));
    const control = { type: "button", "aria-pressed": String(key === this.picked), onclick: () => this.pick(key) };
    const node = this.#onPick ? h("button", { ...attributes, ...control }, texts) : h("div", attributes, texts);
    const box = { left: x - width / 2, top: y - height / 2, width, height };
    for (const [name, pixels] of Object.entries(box)) node.style.setProperty(name, `${pixels}px`);
    return node;
  }

  /** @param {number} factor */
  #zoomBy(factor) {
    this.#zoom = Math.min(2, Math.max(0.15, this.#scale * factor));
    this.#resize();
  }

  #resize() {
    const [width = 1, height = 1] = this.#laidOut?.placement.size ?? [];
    this.#scale = this.#zoom ?? Math.min(1, Math.max(SMALLEST_FIT, (this.element.clientWidth - 1) / width));
    Object.assign(this.#sheet.style, { width: `${width}px`, height: `${height}px`, scale: this.#scale });
    Object.assign(this.#frame.style, { width: `${width * this.#scale}px`, height: `${height * this.#scale}px` });
  }

  /** Scrolls the drawing, and not the page, to what is picked. */
  #reveal() {
    const node = this.#sheet.querySelector("[aria-pressed=true]");
    if (!(node instanceof HTMLElement)) return;
    const { clientWidth, clientHeight } = this.#viewport;
    this.#viewport.scrollTo(
      (node.offsetLeft + node.offsetWidth / 2) * this.#scale - clientWidth / 2,
      (node.offsetTop + node.offsetHeight / 2) * this.#scale - clientHeight / 2,
    );
  }
}

/** @param {Shape} shape */
function measure({ lines, least = NARROWEST }) {
  const family = getComputedStyle(document.body).fontFamily;
  const widths = lines.map((line, at) => {
    ruler.font = `${at === 0 ? "600 13px" : "600 12px"} ${family}`;
    return ruler.measureText(line).width + 2 * PADDING;
  });
  return [Math.ceil(Math.min(WIDEST, Math.max(least, ...widths))), lines.length * LINE + PADDING];
}

/**
 * A curve from the first point to the last, which the others pull at, and its arrow's tip.
 * @param {number[][]} points
 * @param {string} [classes]
 */
function drawEdge(points, classes = "") {
  const [[fromX = 0, fromY = 0] = [], [x = 0, y = 0] = []] = points.slice(-2);
  const bends = points.slice(1, -1).map(([ownX = 0, ownY = 0], at) => {
    const [nextX = 0, nextY = 0] = points[at + 2] ?? [];
    const end = at + 3 === points.length ? [nextX, nextY] : [(ownX + nextX) / 2, (ownY + nextY) / 2];
    return `Q${ownX},${ownY} ${end}`;
  });
  const turn = `translate(${x} ${y}) rotate(${(Math.atan2(y - fromY, x - fromX) * 180) / Math.PI})`;
  return [
    svg("path", { class: `edge ${classes}`, d: `M${points[0] ?? [x, y]} ${bends.join(" ")} L${x},${y}` }),
    svg("path", { class: "tip", d: "M0,0 L-7,-3.5 L-7,3.5 Z", transform: turn }),
  ];
}
