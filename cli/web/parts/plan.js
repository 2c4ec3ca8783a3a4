// A plan over sites, drawn, with what each SHIP is allowed by or lacks.

import { badge, counted, faint, fill, h, notice, pairs, row } from "../dom.js";
import { Graph } from "./graph.js";

/** @import { Schemas } from "../api.js" */
/** @typedef {Schemas["Operator"]} Operator */

/**
 * @param {Schemas["Plan"]} plan
 * @param {Schemas["Policy"][]} policies
 */
export async function drawPlan(plan, policies) {
  /** @type {{ operator: Operator, reader: number }[]} */
  const all = plan.plans.map((operator) => ({ operator, reader: 0 }));
  for (const [at, { operator }] of all.entries()) {
    all.push(...operator.inputs.map((input) => ({ operator: input, reader: at + 1 })));
  }
  const details = h("div", { class: "stack", role: "group", "aria-label": "Picked operator", "aria-live": "polite" });
  const graph = new Graph("Operators", (key) => {
    const picked = all[Number(key) - 1];
    const rest = plan.continues ? "The rest of the query runs here." : "The answer is delivered here.";
    fill(details, picked ? describe(picked.operator, policies) : [h("h3", {}, plan.destination), faint(rest)]);
  });
  const shapes = [
    { key: "0", lines: ["Answer", `at ${plan.destination}`], classes: "accent" },
    ...all.map(({ operator }, at) => ({ key: String(at + 1), ...look(operator) })),
  ];
  const edges = all.map(({ reader }, at) => ({ ends: [at + 1, reader] }));
  const forbidden = all.findIndex(({ operator }) => operator.ship?.compliant === false);
  graph.pick(String(1 + (forbidden >= 0 ? forbidden : all.findIndex(({ operator }) => operator.ship))));
  await graph.draw(shapes, edges, "up");
  return h("div", { class: "columns aside-right plan" }, graph.element, details);
}

/** @param {Operator} operator */
function look({ operator, details, site, location, ship }) {
  if (ship) {
    const verdict = ship.compliant ? "✓ allowed" : "✕ forbidden";
    return { lines: [`SHIP ${location} → ${ship.to_location}`, verdict], classes: ship.compliant ? "good" : "bad" };
  }
  return operator === "SCAN"
    ? { lines: [`SCAN ${details.split(" (")[0]}`, `at ${location}`] }
    : { lines: [`${operator} at ${site ?? location}`], classes: "operation" };
}

/**
 * @param {Operator} operator
 * @param {Schemas["Policy"][]} policies
 */
function describe({ operator, details, site, location, columns, rows, bytes, may_go_to, ship }, policies) {
  const verdict = ship && badge(ship.compliant ? "allowed" : "forbidden", ship.compliant ? "good" : "bad");
  const facts = pairs([
    [ship ? "From" : "Runs at", site ? `${site}, in ${location}` : location],
    ["Columns", columns.join(", ") || "none"],
    ["Estimate", `${counted(rows, "row")}, ${counted(bytes, "byte")}`],
    ["May go to", may_go_to.join(", ") || "nowhere"],
  ]);
  /** @param {string} name */
  const quote = (name) => {
    const policy =
      policies.find((own) => own.name === name && own.site === site) ?? policies.find((own) => own.name === name);
    const state = policy && policy.state !== "enabled" ? ` (${policy.state})` : "";
    return h("pre", {}, `${name}${state}: ${policy?.expression ?? ""}`);
  };
  const allowing = ship?.compliant ? Object.keys(ship.policies) : [];
  const objections = (ship?.objections ?? []).flatMap(({ reason, remedy, policies: broken }) => [
    notice(reason, "bad"),
    faint(
      broken.length
        ? "It goes beyond what these policies on the table allow:"
        : "The table has no policy, so nothing of it may leave.",
    ),
    ...broken.map(quote),
    faint("This would allow it:"),
    h("pre", {}, remedy),
  ]);
  return [
    row(h("h3", {}, ship ? `SHIP to ${ship.to_location}` : operator), verdict),
    !ship && details && h("pre", {}, details),
    facts,
    ship?.compliant && faint(allowing.length ? "Allowed by:" : "It needs no policy."),
    ...allowing.map(quote),
    ...objections,
  ];
}
