// Running statements, and their rows a page at a time.

import { api, may, send } from "../api.js";
import {
  button,
  counted,
  faint,
  fill,
  h,
  notice,
  nullable,
  problem,
  row,
  stack,
  table,
  toast,
  warnings,
} from "../dom.js";

/** @import { Schemas } from "../api.js" */
/** @typedef {{ values: unknown[], record: number | undefined }} Row */

const PAGE = 100;
const NUMERIC = /^(\w*INT\d*|REAL|DOUBLE|DECIMAL.*|FLOAT\d+)$/i;

export class Results {
  element = stack();
  /** @type {Row[]} */
  #rows = [];
  /** @type {string[]} */
  #warnings = [];
  /** @type {Schemas["Page"] | undefined} The last that has come. */
  #last;
  /** @type {Schemas["Statements"]} */
  #statements = { sql: "" };
  #turn = 0;
  /** The turn whose rows are being asked for. */
  #fetching = -1;
  #signal;
  #seconds = 0;
  #onRow;

  /**
   * @param {AbortSignal} signal Leaving the page lets go of the rows. The server ends a query that has none yet, and lets a write go on.
   * @param {(table: string, record: number) => void} [onRow]
   */
  constructor(signal, onRow) {
    this.#signal = signal;
    this.#onRow = may("provenance") ? onRow : undefined;
    signal.addEventListener("abort", () => (this.#last?.columns.length ? this.#end() : this.#turn++));
  }

  /** @param {Schemas["Statements"]} statements */
  async run(statements) {
    const isRunning = this.#fetching === this.#turn && !this.#last?.columns.length;
    if (isRunning && statements.sql === this.#statements.sql) return;
    this.#end();
    [this.#statements, this.#rows, this.#warnings] = [statements, [], []];
    await this.#turnTo(0);
  }

  /** Shows the rows as they are now, if that changes nothing. */
  refresh() {
    if (this.#last?.only_reads) this.run(this.#statements);
  }

  #end() {
    this.#turn++;
    if (this.#last && !this.#last.done) cancel(this.#last.id);
    this.#last = undefined;
  }

  /** @param {number} first The position of a page's first row. */
  async #turnTo(first) {
    const [turn, start] = [this.#turn, performance.now()];
    // A page is given once, so one that is on its way must not be asked past.
    if (this.#fetching === turn) return;
    this.#fetching = turn;
    try {
      while (!this.#last?.done && this.#rows.length < first + PAGE) {
        if (!this.#last || performance.now() - start > 400) this.#showRunning(start);
        const query = { limit: first + PAGE - this.#rows.length };
        const page = this.#last
          ? await api("post", "/api/runs/{id}/next", { path: { id: this.#last.id }, query })
          : await api("post", "/api/runs", { body: this.#statements, query });
        if (turn !== this.#turn) {
          if (!page.done && (!this.#signal.aborted || page.columns.length > 0)) cancel(page.id);
          return;
        }
        this.#last = page;
        this.#rows.push(...page.rows.map((values, at) => ({ values, record: page.records[at] })));
        this.#warnings.push(...page.warnings);
      }
      if (first === 0 && this.#rows.length <= PAGE) this.#seconds = (performance.now() - start) / 1000;
      if (this.#last) this.#show(this.#last, first);
    } catch (error) {
      const earlier = /;\s*\S/.test(this.#statements.sql) && faint("Statements before it may have taken effect.");
      if (turn === this.#turn) fill(this.element, problem(error), earlier);
    } finally {
      if (this.#fetching === turn) this.#fetching = -1;
    }
  }

  /** @param {number} start */
  #showRunning(start) {
    const stop = () => {
      this.#end();
      fill(this.element, notice("Cancelled. A statement that was cut off took effect whole or not at all."));
    };
    const text = `Running… ${Math.floor((performance.now() - start) / 1000)} s`;
    const status = this.element.querySelector("[data-running]");
    if (status) status.textContent = text;
    else fill(this.element, row(h("p", { "data-running": true }, text), button("Cancel", stop)));
  }

  /**
   * @param {Schemas["Page"]} page
   * @param {number} first
   */
  #show({ columns, summary, done, table: source }, first) {
    if (summary !== null) {
      fill(this.element, warnings(this.#warnings), notice(summary || "Done.", "good"));
      return;
    }
    const [shown, onRow] = [this.#rows.slice(first, first + PAGE), source === null ? undefined : this.#onRow];
    const headings = columns.map(({ name, type }) => ({ name, note: type, class: NUMERIC.test(type) ? "number" : "" }));
    const cells = shown.map(({ values }, at) => {
      const why = h("button", { type: "button", class: "link", "aria-label": `Why row ${first + at + 1}` }, "Why");
      return [...(onRow ? [why] : []), ...values.map(text)];
    });
    /** @type {(at: number) => import("../dom.js").Attributes} */
    const pickable = (at) => ({
      class: "pickable",
      onclick: (/** @type {MouseEvent} */ { currentTarget }) => {
        if (!(currentTarget instanceof Element) || !getSelection()?.isCollapsed) return;
        this.element.querySelector(".picked")?.classList.remove("picked");
        currentTarget.classList.add("picked");
        onRow?.(source ?? "", shown[at]?.record ?? 0);
      },
    });
    const rows = onRow
      ? table("Rows", [{ name: "Derivation", unseen: true, class: "slim" }, ...headings], cells, pickable)
      : table("Rows", headings, cells);
    const hint = onRow
      ? "Pick a row to see where it came from."
      : "To trace these rows, store them by CREATE TABLE … AS.";
    const isTraceable = this.#onRow && shown.length > 0 && /^\s*(select|with|from)\b/i.test(this.#statements.sql);
    fill(
      this.element,
      warnings(this.#warnings),
      rows,
      this.#footer(first, shown.length, done),
      isTraceable && faint(hint),
    );
    rows.scrollTo(0, 0);
  }

  /**
   * @param {number} first
   * @param {number} count
   * @param {boolean} done
   */
  #footer(first, count, done) {
    const [all, hasMore] = [this.#rows.length, !done || first + count < this.#rows.length];
    const isPaged = first > 0 || hasMore;
    const range = `Rows ${(first + 1).toLocaleString("en")} to ${(first + count).toLocaleString("en")}`;
    const place = isPaged ? `${range} of ${done ? all.toLocaleString("en") : "more"}` : counted(all, "row");
    /** @type {(label: string, to: number, can: boolean) => HTMLElement} */
    const turner = (label, to, can) =>
      button(label, () => can && this.#turnTo(to), {
        class: "small",
        "data-key": label,
        "aria-disabled": String(!can),
      });
    return row(
      h("p", { class: "faint", role: "status" }, `${place}, in ${this.#seconds.toFixed(2)} s`),
      isPaged && [turner("Previous", first - PAGE, first > 0), turner("Next", first + PAGE, hasMore)],
      this.#last?.only_reads && button("Download CSV", () => this.#download(), { class: "small push" }),
    );
  }

  async #download() {
    try {
      const file = await (await send("post", "/api/csv", { body: this.#statements })).blob();
      const link = h("a", { href: URL.createObjectURL(file), download: "rows.csv" });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    } catch (error) {
      toast(`Nothing was saved: ${error instanceof Error ? error.message : error}`);
    }
  }
}

/**
 * If that fails, the run has ended by itself.
 * @param {string} id
 */
const cancel = (id) => send("delete", "/api/runs/{id}", { path: { id } }).catch(() => {});

/** @param {unknown} value */
const text = (value) => nullable(value === null || typeof value === "string" ? value : JSON.stringify(value));
