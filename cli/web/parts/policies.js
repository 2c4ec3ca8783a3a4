// The pane of shipping policies.

import { api, may } from "../api.js";
import { badge, button, empty, faint, field, h, row } from "../dom.js";
import { attempt, openDialog, report } from "./dialog.js";

/** @import { Schemas } from "../api.js" */
/** @typedef {Schemas["Policy"]} Policy */

/**
 * @param {Policy[]} policies
 * @param {() => void} onChange
 */
export function policyList(policies, onChange) {
  if (policies.length === 0) return empty("No policies", "Nothing may leave its location until a policy allows it.");
  const entries = policies.map((policy) => {
    const { name, site, state, expression, comment } = policy;
    /** @type {(label: string, onclick: () => void, key?: string) => HTMLElement} */
    const tool = (label, onclick, key = label) =>
      button(label, onclick, {
        class: "small",
        "aria-label": `${label} ${name}`,
        "data-key": `${key} ${site}.${name}`,
      });
    const enable = () =>
      attempt(api("put", "/api/policy/state", { query: { site, name }, body: { enabled: true } })).then(onChange);
    const tools = [
      tool("Edit", () => editPolicy(policy, onChange)),
      state !== "disabled" && tool("Disable", () => disable(policy, onChange), "switch"),
      state !== "enabled" && tool("Enable", enable, "switch"),
      tool("Delete", () => drop(policy, onChange)),
    ];
    return h(
      "li",
      { class: "stack close" },
      row(h("strong", {}, name), faint(site), badge(state, state === "enabled" ? "good" : "warn")),
      comment && faint(comment),
      h("code", {}, expression),
      may("admin") && row(tools),
    );
  });
  return h("ul", { class: "entries long", tabindex: 0, "aria-label": "All policies" }, entries);
}

/**
 * @param {Policy | null} policy None, for a new one.
 * @param {() => void} onChange
 */
export function editPolicy(policy, onChange) {
  const name = h("input", { required: true });
  const comment = h("input", { value: policy?.comment });
  const placeholder = "ship c_name from customer to europe, asia";
  const expression = h("textarea", { rows: 4, required: true, spellcheck: "false", placeholder }, policy?.expression);
  const grammar = "ship COLUMNS [as aggregates FUNCTIONS] from TABLE to LOCATIONS [where CONDITION] [group by COLUMNS]";
  const action = async () => {
    const body = { expression: expression.value, comment: comment.value || (policy?.comment ? "" : null) };
    const call = policy
      ? api("put", "/api/policy", { query: { site: policy.site, name: policy.name }, body })
      : api("post", "/api/policies", { body: { name: name.value, ...body } });
    report(await call);
    onChange();
  };
  openDialog({
    title: policy ? `Edit ${policy.name}` : "Add a policy",
    content: [
      !policy && field("Name", name),
      field("Expression", expression),
      h("code", { class: "faint" }, grammar),
      field("Comment", comment),
    ],
    verb: "Save",
    action,
  });
}

/**
 * @param {Policy} policy
 * @param {() => void} onChange
 */
function disable({ site, name }, onChange) {
  const input = h("input", { placeholder: "all locations" });
  const action = async () => {
    const locations = input.value.split(/[\s,]+/).filter(Boolean);
    report(await api("put", "/api/policy/state", { query: { site, name }, body: { enabled: false, locations } }));
    onChange();
  };
  openDialog({ title: `Disable ${name}`, content: field("Only for these locations", input), verb: "Disable", action });
}

/**
 * @param {Policy} policy
 * @param {() => void} onChange
 */
function drop({ site, name, expression }, onChange) {
  const action = async () => {
    report(await api("delete", "/api/policy", { query: { site, name } }));
    onChange();
  };
  openDialog({ title: `Delete ${name}`, content: h("pre", {}, expression), verb: "Delete", isDangerous: true, action });
}
