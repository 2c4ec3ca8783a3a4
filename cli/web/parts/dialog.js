// Forms that open over the page.

import { button, fill, h, problem, stack, toast } from "../dom.js";

/** @import { Child } from "../dom.js" */
/** @import { Schemas } from "../api.js" */

/**
 * It stays open, with the error, for as long as its action fails.
 * @param {object} form
 * @param {string} form.title
 * @param {Child} form.content
 * @param {string} form.verb What its button says.
 * @param {boolean} [form.isDangerous]
 * @param {(() => Promise<unknown>) | null} form.action With none, it can only be closed.
 */
export function openDialog({ title, content, verb, isDangerous, action }) {
  const [trouble, submit] = [stack(), h("button", { class: isDangerous ? "danger" : "primary" }, verb)];
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    try {
      await action?.();
      dialog.close();
    } catch (error) {
      fill(trouble, problem(error));
    }
    submit.ariaDisabled = null;
  };
  const close = button(action ? "Cancel" : "Close", () => dialog.close(), { class: "push" });
  const buttons = h("div", { class: "row" }, close, action && submit);
  const form = h("form", { class: "stack", onsubmit }, h("h2", {}, title), content, trouble, buttons);
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** @type {(done: Schemas["Done"]) => void} */
export const report = ({ summary, warnings }) => toast([summary, ...warnings].join("\n"));

/**
 * Does what needs no form, and says how it went.
 * @param {Promise<Schemas["Done"]>} call
 */
export const attempt = (call) => call.then(report, (/** @type {Error} */ error) => toast(error.message));
