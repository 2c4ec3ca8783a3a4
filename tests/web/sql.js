import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { button, flow, inspect, lacks, MARKUP, pane, runSql, shows, submit } from "./harness.js";

/** @import { Page } from "playwright-core" */

/**
 * Presses Tab until the control with a name has the focus, and then Enter.
 * @param {Page} page
 * @param {RegExp} name
 */
async function reach(page, name) {
  for (let presses = 0; presses < 200; presses++) {
    if (name.test(await page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent))) {
      return page.keyboard.press("Enter");
    }
    await page.keyboard.press("Tab");
  }
  assert.fail(`the keyboard does not reach ${name}`);
}

flow("a row is traced, retracted and restored by keyboard alone", { command: ["demo"] }, async ({ page, url }) => {
  const [result, derivation] = [pane(page, "Result"), pane(page, "Derivation")];
  await page.goto(url);
  await shows(page, "cold_rooms");
  await reach(page, /^cold_rooms$/);
  await shows(page, "Show rows");
  await reach(page, /^Statements$/);
  await page.keyboard.type("SELECT * FROM cold_rooms ORDER BY too_warm DESC, room");
  await page.keyboard.press("Control+Enter");
  await shows(result, "85.0");
  await reach(page, /^Why row 1$/);
  for (const source of ["readings.jsonl", "kv.plant.sensor", "limits.csv"]) await shows(derivation, source);
  await reach(page, /^readings\.jsonl/);
  await shows(derivation.getByLabel("Picked step"), "85.0");
  await inspect(page, "sql");

  await reach(page, /^Preview impact of record 41/);
  await shows(page.getByRole("dialog"), "cold_rooms");
  await page.keyboard.type("a glitch");
  await inspect(page, "impact");
  await reach(page, /^Retract$/);
  await shows(derivation, "Retracted record 41 of readings.jsonl");
  await lacks(result, "85.0");
  await shows(result, "freezer");
  assert.equal(await result.getByText("85.0").count(), 0);
  await reach(page, /^Restore$/);
  await shows(result, "85.0");

  await reach(page, /^Retractions$/);
  await shows(page, "a glitch");
  await shows(page, "restored");
  await inspect(page, "retractions");
});

flow("a table's versions are listed, and an old one is shown", {}, async ({ page, url }) => {
  await page.goto(url);
  await runSql(page, "CREATE TABLE stock (item VARCHAR)");
  await shows(pane(page, "Catalog"), "stock");
  await page.getByRole("textbox", { name: "Statements" }).fill("INSERT INTO stock VALUES ('rope')");
  await button(page, "Run").dblclick();
  await shows(pane(page, "Result"), "1 row");
  await runSql(page, "UPDATE stock SET item = 'cord'; SELECT count(*) * 111 FROM stock");
  await shows(pane(page, "Result"), "111");
  assert.equal(await button(page, "Download CSV").count(), 0);
  await pane(page, "Catalog").getByText("stock").click();
  await button(page, "Show rows").click();
  await shows(pane(page, "Result"), "cord");
  await page.getByText("Versions").click();
  await button(page, /^Version/)
    .nth(1)
    .click();
  await shows(pane(page, "Result"), "rope");
});

flow("a huge result is paged, and a query is cancelled", {}, async ({ page, url }) => {
  await page.goto(url);
  // A double would round these. With nothing to compute they are not shared among cores, so they keep their order.
  await runSql(page, "SELECT * FROM range(9007199254741001, 9008000000000000)");
  await button(page, "Next").click();
  await shows(page, "Rows 101 to 200 of more");
  await shows(page, "9007199254741101");
  await button(page, "Previous").click();
  await shows(page, "9007199254741001");
  await runSql(page, "SELECT sum(value % 7) FROM range(1000000000000)");
  await shows(page, /^Running… [1-9]/);
  const ended = page.waitForResponse((response) => response.request().method() === "DELETE");
  await button(page, "Cancel").click();
  assert.equal((await ended).status(), 204);
  await shows(page, "Cancelled");
});

flow("markup stays text, and a download runs no formula", {}, async ({ page, url, folder }) => {
  writeFileSync(join(folder, `${MARKUP}.csv`), `${MARKUP},note\n${MARKUP},=1+1\n`);
  await page.goto(url);
  await runSql(page, `SELECT * FROM "no ${MARKUP}"`);
  await shows(page.getByRole("alert"), `no ${MARKUP}`);
  await runSql(page, `CREATE TABLE "${MARKUP}" AS SELECT * FROM '${MARKUP}.csv'`);
  await pane(page, "Catalog").getByText(MARKUP).click();
  await button(page, "Show rows").click();
  const saved = page.waitForEvent("download");
  await button(page, "Download CSV").click();
  assert.equal(readFileSync(await (await saved).path(), "utf8"), `${MARKUP},note\n${MARKUP},'=1+1\n`);
  await page.getByRole("cell", { name: MARKUP }).click();
  await button(page, /^Preview impact/).click();
  await submit(page, { Reason: MARKUP }, "Retract");
  await page.getByRole("link", { name: "Retractions" }).click();
  await page.getByRole("heading", { name: "Retractions", level: 1 }).waitFor();
  await page.getByRole("cell", { name: MARKUP, exact: true }).waitFor();
  await button(page, /^Restore/).click();
  await shows(page, /^restored$/);
});
