// Tables that open to show their columns and versions.

import { api } from "../api.js";
import { button, faint, h, load, pairs, when } from "../dom.js";

/** @import { Schemas } from "../api.js" */

/**
 * @param {Schemas["Table"]} table
 * @param {string} label
 * @param {((query: string) => void) | null} onQuery It is given a query for the rows.
 */
export function tableEntry(table, label, onQuery) {
  const body = h("div", { class: "stack close" });
  const describe = async () => {
    const { identifier, columns, versions } = await api("get", "/api/table", { query: { name: table.name } });
    /** @type {(text: string, suffix: string) => HTMLElement | string} */
    const link = (text, suffix) =>
      onQuery ? button(text, () => onQuery(`SELECT * FROM ${identifier}${suffix}`), { class: "link" }) : text;
    const history = versions.map(({ version, operation, time }) =>
      h("li", {}, link(`Version ${version}`, ` VERSION AS OF ${version}`), ` ${operation}`, faint(when(time))),
    );
    return [
      onQuery && link("Show rows", ""),
      table.kind !== "site" && table.source && h("code", { class: "faint" }, table.source),
      pairs(columns.map(({ name, type }) => [name, h("code", {}, type)])),
      versions.length > 0 &&
        h("details", {}, h("summary", {}, "Versions"), h("ul", { class: "entries long" }, history)),
    ];
  };
  const summary = h("summary", { title: table.name, "data-key": table.name }, label);
  const details = h("details", {}, summary, body);
  details.addEventListener("toggle", () => details.open && load(body, describe));
  return details;
}
