// Calls to the server, typed by its OpenAPI description.

import { released } from "./press.js";

/** @import { components, paths } from "propnet-api" */

/** @typedef {components["schemas"]} Schemas */
/** @typedef {"get" | "post" | "put" | "delete"} Method */

/**
 * @template Operation
 * @typedef {Operation extends { responses: { 200: { content: { "application/json": infer T } } } } ? T : never} Answer
 */

/**
 * @template Operation
 * @typedef {(Operation extends { parameters: { query?: infer Q } } ? { query?: Q } : never) &
 *   (Operation extends { parameters: { path: infer P } } ? { path: P } : unknown) &
 *   (Operation extends { requestBody: { content: { "application/json": infer B } } } ? { body: B } : unknown)} Input
 */

const KEY = "propnet token";

/** @type {Schemas["Session"] | undefined} */
let current;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * The token is kept for this tab alone, and no request carries it by itself.
 * @param {string | null} [token] With none, the one that is kept.
 */
export async function signIn(token) {
  if (token) sessionStorage.setItem(KEY, token);
  current = await api("get", "/api/session", {});
  return current;
}

export function signOut() {
  sessionStorage.removeItem(KEY);
  location.reload();
}

/** @type {(right: Schemas["Right"]) => boolean} */
export const may = (right) => current?.rights.includes(right) ?? false;

/** @type {() => string | null} */
export const ownLocation = () => current?.location ?? null;

/**
 * @template {keyof paths} Path
 * @template {Method} Verb
 * @param {Verb} method
 * @param {Path} path
 * @param {Input<paths[Path][Verb]>} input
 * @returns {Promise<Answer<paths[Path][Verb]>>}
 */
export async function api(method, path, input) {
  const text = await read(await send(method, path, input));
  return JSON.parse(text || "null", path.startsWith("/api/runs") ? exactly : undefined);
}

/**
 * @template {keyof paths} Path
 * @param {Path} path
 * @param {Input<paths[Path]["get"]>} input
 * @returns {Promise<Answer<paths[Path]["get"]> extends { items: infer T } ? T : never>}
 */
export async function items(path, input) {
  return JSON.parse(await read(await send("get", path, input))).items;
}

/**
 * An answer redraws some of the page, so it waits for a click that is under way.
 * @param {Response} response
 */
async function read(response) {
  const text = await response.text();
  await released();
  return text;
}

/**
 * @param {Method} method
 * @param {keyof paths} path
 * @param {{ query?: unknown, path?: unknown, body?: unknown }} input
 */
export async function send(method, path, { query, path: segments, body }) {
  const variables = new Map(Object.entries(segments ?? {}));
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(variables.get(name)));
  const url = new URL(`.${filled}`, location.href);
  for (const [name, value] of Object.entries(query ?? {})) {
    if (value != null && value !== "") url.searchParams.set(name, value);
  }
  const [headers, token] = [new Headers(), sessionStorage.getItem(KEY)];
  if (token) headers.set("authorization", `Bearer ${encodeURIComponent(token)}`);
  if (body) headers.set("content-type", "application/json");
  const response = await fetch(url, { method, headers, body: body ? JSON.stringify(body) : null }).catch(() => {
    throw new Refusal(0, "The server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && current) signOut();
  const problem = await response.json().catch(() => ({ message: response.statusText }));
  throw new Refusal(response.status, problem.message);
}

/**
 * A number that JavaScript would round, or write another way, stays as the server has written it.
 * @param {string} _key
 * @param {unknown} value
 * @param {{ source?: string }} [context]
 */
function exactly(_key, value, context) {
  if (typeof value !== "number" || !context?.source || context.source === String(value)) return value;
  return /** @type {JSON & { rawJSON(text: string): unknown }} */ (JSON).rawJSON(context.source);
}
