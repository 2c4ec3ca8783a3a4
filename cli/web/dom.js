// Making elements. Text only ever becomes text nodes.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes */
/** @typedef {{ name: string, note?: string, class?: string, unseen?: boolean }} Heading */

/**
 * An attribute such as `onclick` adds a listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  return fill(assign(document.createElement(tag), attributes), ...children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(assign(element, attributes), ...children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @returns {E}
 */
function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (value != null && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return element;
}

/**
 * Replaces an element's children. The focus stays on whichever has the same `data-key`.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 * @returns {E}
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.getAttribute("data-key");
  const scrolled = [...element.querySelectorAll(".scroll")].map((own) => [own.scrollLeft, own.scrollTop]);
  const present = children.flat().filter((child) => child != null && child !== false);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : String(child))));
  for (const [at, own] of element.querySelectorAll(".scroll").entries()) {
    const [left = 0, top = 0] = scrolled[at] ?? [];
    if (left || top) own.scrollTo(left, top);
  }
  if (key != null) {
    const again = element.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (again instanceof HTMLElement) again.focus({ preventScroll: true });
  }
  return element;
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Fills an element anew only if its data has changed, so that a selection of text outlasts polling.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child} render
 */
export function update(element, data, render) {
  const text = JSON.stringify(data);
  if (shown.get(element) !== text) fill(element, render());
  shown.set(element, text);
}

/** @type {(...children: Child[]) => HTMLDivElement} */
export const stack = (...children) => h("div", { class: "stack" }, ...children);

/** @type {(...children: Child[]) => HTMLDivElement} */
export const row = (...children) => h("div", { class: "row" }, ...children);

/** @type {(text: Child) => HTMLElement} */
export const faint = (text) => h("p", { class: "faint" }, text);

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @type {(text: string, tone?: string) => HTMLElement} */
export const notice = (text, tone = "") =>
  h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null }, text);

/** @type {(all: string[]) => HTMLElement[]} */
export const warnings = (all) => all.map((warning) => notice(warning, "warn"));

/** @type {(error: unknown) => HTMLElement} */
export const problem = (error) => notice(error instanceof Error ? error.message : String(error), "bad");

/** @type {(label: string, onclick: () => unknown, attributes?: Attributes) => HTMLButtonElement} */
export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick: once(onclick), ...attributes }, label);

/**
 * The second click of a double click does nothing.
 * @type {(action: () => unknown) => (event: MouseEvent) => unknown}
 */
const once = (action) => (event) => event.detail > 1 || action();

/** @type {(label: string, control: HTMLElement, classes?: string) => HTMLElement} */
export const field = (label, control, classes = "") =>
  h("label", { class: `field ${classes}` }, h("span", {}, label), control);

/** @type {(title: string, text: string, code?: string) => HTMLElement} */
export const empty = (title, text, code) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, text), code && h("pre", {}, code));

/** @type {(title: string, text: string) => HTMLElement} */
export const heading = (title, text) => h("div", {}, h("h1", {}, title), faint(text));

/** @type {(title: string, tools: Child, ...children: Child[]) => HTMLElement} */
export const card = (title, tools, ...children) =>
  h(
    "section",
    { class: "card stack", "aria-label": title },
    row(h("h2", {}, title), tools && h("div", { class: "row push" }, tools)),
    ...children,
  );

/** @type {(all: [string, Child][]) => HTMLElement} */
export const pairs = (all) =>
  h("dl", { class: "pairs" }, ...all.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @type {(text: string | null) => Child} */
export const nullable = (text) => text ?? h("span", { class: "null" }, "null");

/**
 * @param {string} label
 * @param {(string | Heading)[]} headings
 * @param {Child[][]} rows
 * @param {(at: number) => Attributes} [attributesOf] Those of each row.
 */
export function table(label, headings, rows, attributesOf = () => ({})) {
  const columns = headings.map((own) => (typeof own === "string" ? { name: own } : own));
  /** @type {(own: Heading) => HTMLElement} */
  const head = ({ name, note, unseen, class: classes }) =>
    h(
      "th",
      { scope: "col", class: classes },
      h("span", { class: unseen && "unseen" }, name),
      note && h("small", {}, note),
    );
  /** @type {(value: Child, at: number) => HTMLElement} */
  const cell = (value, at) => {
    const title = typeof value === "string" && value.length > 40 && value;
    return h("td", { class: columns[at]?.class, title }, value);
  };
  const body = rows.map((own, at) => h("tr", attributesOf(at), own.map(cell)));
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": label, "data-key": label },
    h("table", {}, h("thead", {}, h("tr", {}, columns.map(head))), h("tbody", {}, body)),
  );
}

/** @type {(count: number, thing: string) => string} */
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

/** @type {(time: string) => HTMLElement} */
export const when = (time) => h("time", { datetime: time, title: time }, `${time.slice(0, 19).replace("T", " ")} UTC`);

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const element = /** @type {HTMLElement} */ (document.getElementById("toast"));
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 3000 + text.length * 40);
}

/** @type {WeakMap<Element, symbol>} */
const latest = new WeakMap();

/**
 * Fills an element with what some work gives, or with its error. Of several, the last to begin counts.
 * @param {Element} element
 * @param {() => Promise<Child>} work
 */
export async function load(element, work) {
  const turn = Symbol();
  latest.set(element, turn);
  element.setAttribute("aria-busy", "true");
  if (!element.firstChild) fill(element, faint("Loading…"));
  const content = await work().catch(problem);
  if (latest.get(element) === turn) {
    fill(element, content).removeAttribute("aria-busy");
  }
}

/**
 * Does some work again and again while the tab is in sight, and less often if it is slow.
 * @param {AbortSignal} signal
 * @param {Element} trouble It shows the last error.
 * @param {() => Promise<void>} work
 * @returns {() => void} What has it done again at once.
 */
export function poll(signal, trouble, work) {
  let [wake, isDue] = [() => {}, false];
  (async () => {
    while (!signal.aborted) {
      const start = performance.now();
      isDue = false;
      try {
        if (!document.hidden) await work();
        update(trouble, null, () => null);
      } catch (error) {
        update(trouble, String(error), () => problem(error));
      }
      if (isDue) continue;
      await new Promise((resolve) => {
        wake = () => resolve(null);
        setTimeout(wake, Math.min(15000, Math.max(1500, 4 * (performance.now() - start))));
      });
    }
  })();
  return () => {
    isDue = true;
    wake();
  };
}
