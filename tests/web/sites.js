import assert from "node:assert/strict";
import { button, flow, inspect, lacks, loaded, MARKUP, pane, shows, submit } from "./harness.js";

/** @import { Page } from "playwright-core" */

/**
 * @param {Page} page
 * @param {string} optimizer
 * @param {string} verdict
 */
async function plan(page, optimizer, verdict) {
  // Policies that came after the plan would outdate it.
  await loaded(page);
  await page.getByLabel("Optimizer").selectOption(optimizer);
  await button(page, "Plan").click();
  await pane(page, "Plan").getByText(verdict, { exact: true }).waitFor();
  assert.equal(await button(page, "Execute").isEnabled(), verdict === "compliant");
}

const FORBIDDEN = "not compliant, so it cannot run";

flow("TPC-H is planned by each optimizer, and only a compliant plan runs", {}, async ({ page, url }) => {
  const [tables, drawing] = [pane(page, "Tables by location"), pane(page, "Plan")];
  await page.goto(`${url}/#sites`);
  for (const [layout, table] of [
    ["trade", "db_na.orders"],
    ["owner", "db_eu.orders"],
  ]) {
    await button(page, "Use TPC-H").click();
    await page.getByLabel("Layout").selectOption(layout);
    await submit(page, {}, "Make the sites");
    await tables.getByText(table).click();
    await shows(tables, "o_totalprice");
  }

  await plan(page, "none", FORBIDDEN);
  await plan(page, "traditional", FORBIDDEN);
  await button(drawing, /^SCAN db_eu.orders/).click();
  await shows(drawing.getByLabel("Picked operator"), "o_orderdate");
  await button(drawing, /^SHIP.*forbidden/).click();
  await shows(drawing, "no policy lets sum(l_discount)");
  await shows(drawing, "revenue: ship l_extendedprice");
  await inspect(page, "sites");

  await plan(page, "compliant", "compliant");
  assert.equal(await button(drawing, /forbidden/).count(), 0);
  await button(drawing, /^SHIP north_america.*allowed/).click();
  await shows(drawing, "revenue: ship l_extendedprice");
  await button(page, "Execute").click();
  await shows(pane(page, "Result"), "5 rows");
  await page.getByLabel("Query over sites").press("Space");
  assert.ok(await button(page, "Execute").isDisabled());
});

flow("a database is connected, and its policies decide what runs", {}, async ({ page, url }) => {
  const policies = pane(page, "Policies");
  /** @type {(tool: string, fields: Record<string, string>, verb: string, text: string) => Promise<void>} */
  const change = async (tool, fields, verb, text) => {
    await button(policies, tool).click();
    await submit(page, fields, verb);
    await shows(policies, text);
  };
  await page.goto(`${url}/#sites`);
  await button(page, "Connect").click();
  await inspect(page, "connect");
  await submit(
    page,
    { Name: "crm", Location: "europe", Address: process.env.POSTGRES, "variable with the password": "PASSWORD" },
    "Connect",
  );
  await shows(pane(page, "Tables by location"), "crm.clients");
  await page.getByLabel("Query over sites").fill("SELECT name FROM crm.clients");
  await page.getByLabel("Deliver at").fill("asia");
  await plan(page, "compliant", "no plan");
  await shows(page, "no policy lets name of crm.clients go from europe to asia");

  await change(
    "Add a policy",
    { Name: "open", Expression: "ship id from clients to *", Comment: MARKUP },
    "Save",
    MARKUP,
  );
  await plan(page, "traditional", FORBIDDEN);
  await change("Edit open", { Expression: "ship id, name from clients to *" }, "Save", "ship id, name");
  await plan(page, "compliant", "compliant");
  await button(page, "Execute").click();
  await shows(pane(page, "Result"), "north");

  await change("Disable open", { "Only for these locations": "asia" }, "Disable", "disabled for asia");
  assert.ok(await button(page, "Execute").isDisabled());
  await plan(page, "compliant", "no plan");
  await button(policies, "Enable open").click();
  await lacks(policies, "disabled for");
  await plan(page, "compliant", "compliant");
  await change("Delete open", {}, "Delete", "No policies");
  await button(page, "Remove crm").click();
  await submit(page, {}, "Remove");
  await shows(page, "No databases");
});
