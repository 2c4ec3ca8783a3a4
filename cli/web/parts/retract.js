// Previewing, retracting and restoring.

import { api, may } from "../api.js";
import { button, faint, field, fill, h, load, notice, problem, row, stack, table, warnings } from "../dom.js";
import { openDialog } from "./dialog.js";

/** @import { Schemas } from "../api.js" */

/**
 * Shows what rests on a target, and then offers to take it back.
 * @param {string} name
 * @param {Schemas["Target"]} target
 * @param {(outcome: Schemas["Outcome"]) => void} onRetracted
 */
export function previewImpact(name, target, onRetracted) {
  const [impact, reason] = [stack(), h("input", { placeholder: "for the record", maxlength: 1000 })];
  const previewed = load(impact, async () => {
    const found = await api("post", "/api/impact", { body: { target } });
    const rows = found.changed.map((own) => [own.table, own.removed.toLocaleString("en")]);
    const headings = ["Table or cell", { name: "Rows that rest on it", class: "number" }];
    return [rows.length ? table("Impact", headings, rows) : faint("Nothing rests on it."), ...caveats(found)];
  });
  const scope = target.kind === "kv" && faint("This takes back every write to the column so far.");
  const retract = async () => {
    await previewed;
    onRetracted(await api("post", "/api/retract", { body: { target, reason: reason.value } }));
  };
  openDialog({
    title: `Impact of ${name}`,
    content: [scope, impact, may("admin") ? field("Reason", reason) : faint("Retracting needs the right admin.")],
    verb: "Retract",
    isDangerous: true,
    action: may("admin") ? retract : null,
  });
}

/**
 * What a retraction has changed, with a button that undoes it.
 * @param {string} name
 * @param {Schemas["Target"]} target
 * @param {Schemas["Outcome"]} outcome
 * @param {() => void} onRestored
 */
export function retracted(name, target, outcome, onRestored) {
  const [element, { id }] = [h("div", { class: "stack", tabindex: -1 }), outcome];
  if (id === null) return fill(element, notice(`Nothing of ${name} was left to retract.`), caveats(outcome));
  const network = target.kind === "network" ? target.network : null;
  const restore = async () => {
    try {
      const restored = await api("post", "/api/restore", { body: { id, network } });
      fill(element, notice(`Restored ${name}.`, "good"), changes(restored)).focus();
      onRestored();
    } catch (error) {
      element.append(problem(error));
    }
  };
  const said = h("div", { class: "grow" }, notice(`Retracted ${name}, as ${id}.`, "good"));
  return fill(element, row(said, button("Restore", restore)), changes(outcome));
}

/** @param {Schemas["Outcome"]} outcome */
function changes(outcome) {
  const headings = ["Table or cell", { name: "Removed", class: "number" }, { name: "Added", class: "number" }];
  const rows = outcome.changed.map((own) => [own.table, own.removed, own.added]);
  return [rows.length > 0 && table("Changes", headings, rows), ...caveats(outcome)];
}

/** @param {Schemas["Outcome"]} outcome */
export function caveats(outcome) {
  return [...outcome.uncorrected.map((own) => notice(own, "bad")), ...warnings(outcome.warnings)];
}
