// The key-value store: its values, their history, and what is recorded.

import { api, items, may } from "../api.js";
import { badge, button, card, empty, faint, field, fill, h, heading, load, row, stack, table, when } from "../dom.js";
import { openDialog, report } from "../parts/dialog.js";
import { previewImpact, retracted } from "../parts/retract.js";

/** @import { Schemas } from "../api.js" */

/** @type {Record<string, string>} */
const TONES = { put: "good", delete: "bad", drop: "bad", expire: "warn" };

export function kvPage() {
  const history = historyCard();
  const browser = browseCard(history.show);
  return [
    heading("Key-value", "Values, and who has read and written them. What you read here is recorded too."),
    h("div", { class: "columns aside-right" }, browser, policiesCard()),
    history.element,
  ];
}

/** @param {(resource: string) => void} showHistory */
function browseCard(showHistory) {
  if (!may("data"))
    return card("Browse", null, empty("No right to data", "Reading values needs a token with the right data."));
  const [body, outcome] = [stack(), stack()];
  const prefix = h("input", { type: "search", placeholder: "Starts with", "aria-label": "Names that start with" });
  let current = "/";

  /** @type {(resource: string, after?: string) => Promise<void>} */
  const open = (resource, after) => {
    if (resource !== current) [current, prefix.value] = [resource, ""];
    return load(body, async () => {
      const { path, entries, next } = await api("get", "/api/kv", { query: { resource, after, prefix: prefix.value } });
      const crumbs = [{ name: "All", resource: "/" }, ...path].flatMap((own, at) => [
        at > 0 && h("span", { class: "faint", "aria-hidden": "true" }, "/"),
        button(own.name, () => open(own.resource), { class: "link", "data-key": own.resource }),
      ]);
      const none =
        path.length > 0 || prefix.value
          ? faint("There is nothing here.")
          : empty("No values", "Write one:", "propnet kv put '/plant/pump(id=7)/state' running");
      return [
        h("nav", { class: "row", "aria-label": "Path" }, crumbs),
        entries.length === 0 ? none : listing(entries, ["Keyspace", "Family", "Row"][path.length]),
        row(
          after && button("First", () => open(resource), { class: "small", "data-key": "turn" }),
          next && button("Next", () => open(resource, next), { class: "small", "data-key": "turn" }),
        ),
      ];
    });
  };

  /** @type {(entries: Schemas["KvEntry"][], level: string | undefined) => HTMLElement} */
  const listing = (entries, level) => {
    const rows = entries.map(({ name, resource, value, time, expires }) => {
      const target = /** @type {const} */ ({ kind: "kv", resource });
      /** @param {Schemas["Outcome"]} done */
      const onRetracted = (done) => {
        fill(
          outcome,
          retracted(resource, target, done, () => open(current)),
        );
        open(current);
      };
      const tools = may("provenance") && [
        button("History", () => showHistory(resource), { class: "small", "aria-label": `History of ${name}` }),
        !level && " ",
        !level &&
          button("Impact", () => previewImpact(resource, target, onRetracted), {
            class: "small",
            "aria-label": `Impact of ${name}`,
          }),
      ];
      return level
        ? [button(name, () => open(resource), { class: "link", "data-key": resource }), tools]
        : [name, value, [time && when(time), expires && " until ", expires && when(expires)], tools];
    });
    const actions = { name: "Actions", unseen: true, class: "slim" };
    return table(
      "Entries",
      level ? [level, actions] : ["Column", { name: "Value", class: "wrap" }, "Written", actions],
      rows,
    );
  };

  prefix.addEventListener("input", () => open(current));
  open("/");
  return card("Browse", prefix, body, outcome);
}

function historyCard() {
  const input = h("input", { class: "mono", required: true, placeholder: "/keyspace/family(id=row)/column" });
  const body = stack(faint("Pick History on any entry, or name a resource."));
  /** @type {(resource: string, after?: string) => Promise<void>} */
  const show = async (resource, after) => {
    input.value = resource;
    await load(body, async () => {
      const { records, next } = await api("get", "/api/kv/history", { query: { resource, after } });
      if (records.length === 0) return faint("Nothing is recorded here. Only what a policy covers is.");
      const rows = records.map((own) => [
        when(own.time),
        own.accessor,
        [badge(own.operation, TONES[own.operation]), " ", own.state && badge(own.state, "warn")],
        own.resource,
        own.before,
        own.value,
        own.marker,
      ]);
      return [
        table("Records", ["Time", "Accessor", "Operation", "Resource", "Before", "Value", "Marker"], rows),
        !may("data") && faint("Values are left out, for want of the right data."),
        row(
          after && button("First", () => show(resource), { class: "small", "data-key": "turn" }),
          next && button("Later", () => show(resource, next), { class: "small", "data-key": "turn" }),
        ),
      ];
    });
    body.scrollIntoView({ block: "nearest" });
  };
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    show(input.value.trim());
  };
  const form = h(
    "form",
    { class: "row ends", onsubmit },
    field("Resource", input, "grow"),
    h("button", {}, "Show history"),
  );
  const content = may("provenance") ? [form, body] : faint("The history needs a token with the right provenance.");
  return { element: card("History", null, content), show };
}

function policiesCard() {
  const body = stack();
  const refresh = () =>
    load(body, async () => {
      const policies = await items("/api/kv/policies", {});
      const entries = policies.map(({ policy, time, accessor }) =>
        h(
          "li",
          { class: "stack close" },
          h("code", {}, policy),
          row(
            faint([`${accessor ?? "someone"}, `, when(time)]),
            may("admin") &&
              button("Disable", () => disable(policy), { class: "small push", "aria-label": `Disable ${policy}` }),
          ),
        ),
      );
      return entries.length
        ? h("ul", { class: "entries" }, entries)
        : empty("No policies", "Nothing is recorded until a policy says so.");
    });
  /** @param {string} policy */
  const disable = (policy) => {
    const action = () => api("delete", "/api/kv/policy", { query: { policy } }).then(report).then(refresh);
    const content = [h("pre", {}, policy), faint("Later accesses are not recorded. What has been stays.")];
    openDialog({ title: "Disable a policy", content, verb: "Disable", isDangerous: true, action });
  };
  const add = () => {
    const input = h("input", { class: "mono", required: true, placeholder: "enable_dataprov_access /plant/pump" });
    const forms =
      "enable_dataprov_access RESOURCE\nenable_dataprov_write(MARKER) COLUMN\nenable_schemaprov_modify RESOURCE";
    const action = () =>
      api("post", "/api/kv/policies", { body: { policy: input.value } })
        .then(report)
        .then(refresh);
    openDialog({
      title: "Enable a policy",
      content: [field("Policy", input), h("pre", {}, forms)],
      verb: "Enable",
      action,
    });
  };
  refresh();
  return card("Policies", may("admin") && button("Add", add, { class: "small", "aria-label": "Add a policy" }), body);
}
