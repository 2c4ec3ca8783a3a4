// The frame: signing in, and which page is shown.

import { Refusal, signIn, signOut } from "./api.js";
import { badge, button, card, faint, field, fill, h, problem } from "./dom.js";
import { kvPage } from "./pages/kv.js";
import { networksPage } from "./pages/networks.js";
import { retractionsPage } from "./pages/retractions.js";
import { sitesPage } from "./pages/sites.js";
import { sqlPage } from "./pages/sql.js";
import { streamsPage } from "./pages/streams.js";

/** @import { Child } from "./dom.js" */

/** @type {{ id: string, title: string, render: (signal: AbortSignal) => Child }[]} */
const PAGES = [
  { id: "sql", title: "SQL", render: sqlPage },
  { id: "networks", title: "Networks", render: networksPage },
  { id: "streams", title: "Streams", render: streamsPage },
  { id: "kv", title: "Key-value", render: kvPage },
  { id: "sites", title: "Sites", render: sitesPage },
  { id: "retractions", title: "Retractions", render: retractionsPage },
];

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

let leaving = new AbortController();

function show() {
  const page = PAGES.find(({ id }) => location.hash === `#${id}`) ?? PAGES[0];
  if (!page) return;
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = `${page.title} · propnet`;
  const links = PAGES.map(({ id, title }) =>
    h("a", { href: `#${id}`, "data-key": id, "aria-current": id === page.id && "page" }, title),
  );
  fill(part("pages"), links);
  fill(part("page"), page.render(leaving.signal));
}

/** @param {string} [token] */
async function enter(token) {
  try {
    const session = await signIn(token);
    if (session.has_token) {
      const rights = session.rights.map((right) => badge(right));
      fill(part("who"), session.name, rights, button("Sign out", signOut, { class: "small" }));
    }
    addEventListener("hashchange", show);
    show();
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) askForToken(token ? error : null);
    else fill(part("page"), problem(error));
  }
}

/** @param {Error | null} error */
function askForToken(error) {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    enter(input.value.trim());
  };
  const form = h(
    "form",
    { class: "stack", onsubmit },
    faint("This server asks for a token. Its administrator makes one like this:"),
    h("pre", {}, "propnet token create NAME --rights data,provenance"),
    field("Token", input),
    error && problem(error),
    h("button", { class: "primary" }, "Sign in"),
  );
  const title = h("h1", { class: "unseen" }, "propnet");
  fill(part("page"), h("div", { class: "login" }, title, card("Sign in", null, form)));
  input.focus();
}

part("skip").addEventListener("click", () => part("page").focus());
enter();
