// A figure over time.

import { faint, h, row, svg } from "../dom.js";

/** @typedef {{ time: number, value: number | null }} Point */

const figure = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/**
 * @param {string} title
 * @param {string} unit
 * @param {Point[]} points One with no value leaves a gap.
 */
export function chart(title, unit, points) {
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last || first === last) return h("figure", {}, h("h3", {}, title), faint("Waiting for samples…"));
  const peak = Math.max(...points.map(({ value }) => value ?? 0));
  const top = ceiling(peak);
  /** @type {number[][][]} */
  const stretches = [[]];
  for (const { time, value } of points) {
    if (value === null) stretches.push([]);
    else stretches.at(-1)?.push([((time - first.time) / (last.time - first.time)) * 100, 100 - (value / top) * 100]);
  }
  const drawn = stretches.filter((own) => own.length > 0);
  const line = drawn.map((own) => `M${own.join("L")}`).join("");
  const area = drawn.map((own) => `M${own.join("L")}V100H${own[0]?.[0]}Z`).join("");
  const now = last.value === null ? "out of reach" : `${figure.format(last.value)} ${unit}`;
  const label = `${title}: ${now} now, and ${figure.format(peak)} at most`;
  const picture = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }),
    svg("path", { class: "area", d: area }),
    svg("path", { d: line }),
  );
  /** @type {(classes: string, marks: string[]) => HTMLElement} */
  const axis = (classes, marks) => h("div", { class: classes }, ...marks.map((mark) => h("span", {}, mark)));
  const times = [first, last].map(({ time }) => new Date(time).toLocaleTimeString("en-GB"));
  const values = [top, top / 2, 0].map(figure.format);
  return h(
    "figure",
    { class: "stack" },
    h("figcaption", {}, row(h("h3", {}, title), faint(now))),
    h("div", { class: "chart" }, axis("axis upright", values), picture, h("div"), axis("axis", times)),
  );
}

/**
 * The next round number.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([2, 4, 6, 10].find((step) => step * power >= value) ?? 10);
}
