// A server and a browser for each flow. Every flow also checks what must hold on every page.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** @import { Locator, Page } from "playwright-core" */
/** @typedef {{ page: Page, folder: string, url: string, run: (...words: string[]) => string }} Visit */

export const MARKUP = "<img src=x onerror=alert(1)>";
export const PASSWORD = "hunter2";

const { PROGRAM = "propnet", PROPNET_SCREENSHOTS, PATH = "" } = process.env;
const description = JSON.parse(readFileSync(new URL("../../docs/openapi.json", import.meta.url), "utf8"));
const schemas = new Ajv({ strict: false, validateFormats: false }).addSchema(description, "api");

/** @type {(path: string) => boolean} */
const works = (path) => {
  try {
    return Boolean(execFileSync(path, ["--version"], { stdio: "pipe" }));
  } catch {
    return false;
  }
};
const browser = await chromium.launch({
  executablePath: PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(works),
  args: ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
after(() => browser.close());

/**
 * @param {string} name
 * @param {{ command?: string[], prepare?: (visit: Pick<Visit, "folder" | "run">) => void }} setting
 * @param {(visit: Visit) => Promise<void>} steps
 */
export function flow(name, { command = ["serve"], prepare }, steps) {
  test(name, async (context) => {
    const folder = mkdtempSync(join(tmpdir(), "propnet-"));
    /** @type {Visit["run"]} */
    const run = (...words) => execFileSync(PROGRAM, words, { cwd: folder, encoding: "utf8", stdio: "pipe" }).trim();
    prepare?.({ folder, run });
    const server = spawn(PROGRAM, [...command, "--listen", "127.0.0.1:0"], {
      cwd: folder,
      env: { ...process.env, PASSWORD },
    });
    const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
    const ended = once(server, "exit");
    context.after(async () => {
      await page.close();
      server.kill();
      await ended;
      rmSync(folder, { recursive: true });
    });
    let log = "";
    const url = await new Promise((resolve, reject) => {
      server.stderr.on("data", (chunk) => {
        log += chunk;
        const ready = /ready on (\S+)\n/.exec(log);
        if (ready) resolve(ready[1]);
      });
      ended.then(() => reject(new Error(log)));
    });
    page.setDefaultTimeout(60_000);
    const faults = watch(page, url);
    await steps({ page, folder, url, run });
    assert.equal(await page.locator("main img, dialog img").count(), 0, "text has become markup");
    assert.ok(!log.includes(PASSWORD), log);
    assert.deepEqual(faults, []);
  });
}

/**
 * Notes errors, requests to elsewhere, passwords, and answers that are not as the API's description says.
 * @param {Page} page
 * @param {string} url
 */
function watch(page, url) {
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("dialog", (dialog) => faults.push(`a script has said ${dialog.message()}`));
  page.on("console", (line) => line.text().includes("Failed to load resource") || faults.push(line.text()));
  page.on("request", (request) => request.url().includes(url) || faults.push(request.url()));
  page.on("response", async (response) => {
    const [path, method] = [new URL(response.url()).pathname, response.request().method().toLowerCase()];
    const text = await response.text().catch(() => "");
    if (text.includes(PASSWORD)) faults.push(`${path} has the password`);
    if (!path.startsWith("/api/") && !response.ok()) faults.push(`${path} is missing`);
    if (!text || !response.headers()["content-type"]?.includes("json")) return;
    const route = path.replace(/runs\/[^/]+/, "runs/{id}").replaceAll("/", "~1");
    const status = response.ok() ? response.status() : "default";
    const check = schemas.getSchema(
      `api#/paths/${encodeURIComponent(route)}/${method}/responses/${status}/content/application~1json/schema`,
    );
    if (!check?.(JSON.parse(text))) faults.push(`${method} ${path}: ${schemas.errorsText(check?.errors)}`);
  });
  return faults;
}

/**
 * Checks a page wide and narrow, light and dark: that it fits, and that it breaks no rule of accessibility.
 * @param {Page} page
 * @param {string} name
 */
export async function inspect(page, name) {
  await loaded(page);
  await page.evaluate(axe.source);
  for (const [size, width, colorScheme] of [
    ["narrow", 390, "dark"],
    ["narrow", 390, "light"],
    ["wide", 1360, "dark"],
    ["wide", 1360, "light"],
  ]) {
    await page.setViewportSize({ width, height: 860 });
    await page.emulateMedia({ colorScheme });
    if (PROPNET_SCREENSHOTS) await page.waitForTimeout(300);
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
    assert.ok(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      `${name} is too wide when ${size}`,
    );
    if (PROPNET_SCREENSHOTS) {
      await page.screenshot({
        path: join(PROPNET_SCREENSHOTS, `${name}-${size}-${colorScheme}.png`),
        fullPage: true,
        caret: "initial",
      });
    }
    if ((size === "wide") === (colorScheme === "light")) {
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${name}: ${id}: ${nodes[0].html}`),
        [],
      );
    }
  }
}

/** @type {(page: Page) => Promise<void>} */
export const loaded = (page) => page.locator("[aria-busy]").first().waitFor({ state: "detached" });

/** @type {(scope: Page | Locator, name: string | RegExp) => Locator} */
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** @type {(page: Page, name: string) => Locator} */
export const pane = (page, name) => page.getByRole("region", { name, exact: true });

/** @type {(scope: Page | Locator, text: string | RegExp) => Promise<void>} */
export const shows = (scope, text) => scope.getByText(text).first().waitFor();

/** @type {(scope: Page | Locator, text: string | RegExp) => Promise<void>} */
export const lacks = (scope, text) => scope.getByText(text).first().waitFor({ state: "hidden" });

/**
 * @param {Page} page
 * @param {string} sql
 */
export async function runSql(page, sql) {
  await page.getByRole("textbox", { name: "Statements" }).fill(sql);
  await button(page, "Run").click();
}

/**
 * Fills the open dialog, and submits it.
 * @param {Page} page
 * @param {Record<string, string>} fields
 * @param {string} verb
 */
export async function submit(page, fields, verb) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
  await button(dialog, verb).click();
  await dialog.waitFor({ state: "detached" });
}
