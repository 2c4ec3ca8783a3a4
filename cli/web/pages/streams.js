// Stream queries: how they are doing, and their schemas.

import { api, items, may } from "../api.js";
import {
  badge,
  button,
  card,
  empty,
  faint,
  h,
  heading,
  notice,
  pairs,
  poll,
  row,
  stack,
  table,
  update,
} from "../dom.js";
import { chart } from "../parts/chart.js";
import { attempt } from "../parts/dialog.js";

/** @import { Schemas } from "../api.js" */
/** @typedef {Schemas["StreamQuery"]} Query */

/** @type {Record<string, string>} */
const TONES = { running: "good", failed: "bad", pending: "warn" };
const COUNTS = /** @type {const} */ (["consumed", "accepted", "filtered", "rejected", "late", "lag"]);
/** Asking for schemas may ask other registries. */
const SCHEMAS_EVERY = 20_000;

/** @param {AbortSignal} signal */
export function streamsPage(signal) {
  const title = heading("Streams", "The queries that land topics and growing files.");
  if (!may("data") && !may("admin")) {
    return [
      title,
      h("div", { class: "card" }, empty("No right to queries", "They need a token with the right data or admin.")),
    ];
  }
  const [trouble, list, head, charts, facts, rejects, schemas] = [
    stack(),
    stack(),
    stack(),
    h("div", { class: "columns halves" }),
    stack(),
    stack(),
    stack(),
  ];
  const detail = h(
    "section",
    { class: "card stack", "aria-label": "Picked query", hidden: true },
    head,
    charts,
    facts,
    rejects,
  );
  let [picked, rejectsOf, schemasAt] = ["", "", -Infinity];
  /** @type {Schemas["SchemaVersion"][]} */
  let versions = [];
  const refresh = poll(signal, trouble, async () => {
    const queries = await items("/api/queries", {});
    const query = queries.find(({ name }) => name === picked) ?? queries[0];
    /** @param {string} name */
    const pick = (name) => {
      picked = name;
      refresh();
    };
    update(list, [queries, query?.name], () => queryTable(queries, query, pick, refresh));
    detail.hidden = !query;
    if (query) {
      const asked = { query: { name: query.name } };
      const samples = await items("/api/query/samples", asked);
      update(head, query, () => counts(query));
      update(charts, samples, () => [
        chart("Rate", "records a second", rates(samples)),
        chart(
          "Lag",
          "records behind",
          samples.map(({ time, lag }) => ({ time: Date.parse(time), value: lag })),
        ),
      ]);
      update(facts, [query.name, query.sql, query.source, query.schema_id, versions], () => describe(query, versions));
      if (rejectsOf !== `${query.rejected} ${query.name}`) {
        const found = query.rejected > 0 && may("data") ? await items("/api/query/rejects", asked) : [];
        rejectsOf = `${query.rejected} ${query.name}`;
        update(rejects, found, () => found.length > 0 && rejectTable(found));
      }
    }
    if (performance.now() - schemasAt > SCHEMAS_EVERY) {
      [versions, schemasAt] = [await items("/api/schemas", {}), performance.now()];
      update(schemas, versions, () => schemaList(versions));
    }
  });
  return [title, stack(trouble, card("Queries", null, list), detail, card("Schema versions", null, schemas))];
}

/**
 * @param {Query[]} queries
 * @param {Query | undefined} picked
 * @param {(name: string) => void} pick
 * @param {() => void} refresh
 */
function queryTable(queries, picked, pick, refresh) {
  if (queries.length === 0) {
    const example =
      "CREATE STREAM till LOCATION 'till.jsonl';\nCREATE QUERY landing AS SELECT * FROM till EMIT INTO takings";
    return empty("No queries", "This server runs each named query. Make one on the SQL page:", example);
  }
  const rows = queries.map(({ name, state, target, consumed, rejected, lag }) => {
    const isStarted = state === "running" || state === "pending";
    const [verb, path] = /** @type {const} */ ([
      isStarted ? "Stop" : "Resume",
      isStarted ? "/api/query/stop" : "/api/query/resume",
    ]);
    const toggle = () => attempt(api("post", path, { body: { name } })).then(refresh);
    return [
      h("button", { type: "button", class: "link", "data-key": `pick ${name}` }, name),
      badge(state, TONES[state]),
      may("admin") &&
        button(verb, toggle, { class: "small", "aria-label": `${verb} ${name}`, "data-key": `toggle ${name}` }),
      target,
      ...[consumed, rejected, lag].map(figure),
    ];
  });
  const numbers = ["Consumed", "Rejected", "Lag"].map((name) => ({ name, class: "number" }));
  return table(
    "All queries",
    ["Query", { name: "State", class: "slim" }, { name: "Action", unseen: true }, "Into", ...numbers],
    rows,
    (at) => ({
      class: `pickable ${queries[at] === picked ? "picked" : ""}`,
      onclick: () => pick(queries[at]?.name ?? ""),
    }),
  );
}

/** @param {Query} query */
function counts(query) {
  const each = COUNTS.map((name) => h("div", {}, h("dt", {}, name), h("dd", {}, figure(query[name]))));
  return [
    row(h("h2", {}, query.name), badge(query.state, TONES[query.state])),
    query.error && notice(query.error, query.state === "failed" ? "bad" : "warn"),
    h("dl", { class: "figures" }, each),
  ];
}

/**
 * @param {Query} query
 * @param {Schemas["SchemaVersion"][]} versions
 */
function describe({ source, target, owner, sql, schema_id }, versions) {
  const own = versions.filter((version) => source.split(", ")[0] === version.source);
  const [used, latest] = [own.find(({ id }) => id === schema_id), own[0]];
  const schema = used
    ? `version ${used.version} of ${used.subject}${used === latest ? "" : `; the latest is ${latest?.version}`}`
    : `id ${schema_id}`;
  return [
    h("pre", {}, sql),
    pairs([
      ["From", source],
      ["Into", target],
      ["Schema", schema_id === null ? "the columns that its stream had when it was written" : schema],
      ["Owner", owner],
    ]),
  ];
}

/** @param {Schemas["Reject"][]} rejects */
function rejectTable(rejects) {
  const rows = rejects.map(({ source, partition, offset, reason }) => [reason, partition, offset, source]);
  const headings = [
    { name: "Reason", class: "wrap" },
    { name: "Partition", class: "number" },
    { name: "Offset", class: "number" },
    "Source",
  ];
  return [h("h3", {}, "Latest rejects"), table("Rejects", headings, rows)];
}

/** @param {Schemas["SchemaVersion"][]} versions */
function schemaList(versions) {
  if (versions.length === 0)
    return faint("No stream has a registered schema. Producers register theirs at this server's address.");
  const entries = [...Map.groupBy(versions, ({ stream }) => stream)].flatMap(([stream, own]) => [
    h("h3", {}, stream),
    ...own.map(({ subject, version, id, format, schema }) =>
      h(
        "details",
        {},
        h("summary", {}, `Version ${version} of ${subject} (${format}, id ${id})`),
        h("div", { class: "branch" }, h("pre", {}, indented(schema))),
      ),
    ),
  ]);
  return h("div", { class: "tree" }, entries);
}

/**
 * A count starts again when its query is made anew.
 * @param {Schemas["Sample"][]} samples
 */
function rates(samples) {
  const timed = samples.map(({ time, consumed }) => ({ time: Date.parse(time), consumed }));
  return timed.slice(1).map(({ time, consumed }, at) => {
    const before = timed[at] ?? { time: 0, consumed: 0 };
    return { time, value: (Math.max(0, consumed - before.consumed) * 1000) / (time - before.time) };
  });
}

/** @param {string} schema */
function indented(schema) {
  try {
    return JSON.stringify(JSON.parse(schema), null, 2);
  } catch {
    return schema;
  }
}

/** @param {number | null} count */
const figure = (count) => count?.toLocaleString("en") ?? "unknown";
