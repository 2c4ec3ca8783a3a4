import { button, flow, inspect, pane, shows } from "./harness.js";

flow("a query is watched, stopped and resumed", { command: ["demo"] }, async ({ page, url }) => {
  const query = pane(page, "Picked query");
  /** @type {(name: RegExp) => Promise<void>} */
  const charts = (name) => query.getByRole("img", { name }).waitFor();
  await page.goto(`${url}/#streams`);
  await query.getByLabel("Rejects").getByRole("cell", { name: "76", exact: true }).waitFor();
  await page.getByText("Version 2 of deliveries-value").click();
  await shows(pane(page, "Schema versions"), "kilograms");
  await charts(/^Rate: [1-9]/);

  // The counts beside the button change while the key is down.
  await button(page, "Stop land_readings").press("Space", { delay: 2500 });
  await shows(query, "stopped");
  await charts(/^Rate: 0 /);
  await charts(/^Lag: ([2-9]\d|\d{3}) /);
  await button(page, "Resume land_readings").click();
  await shows(query, "running");
  await charts(/^Lag: \d /);
  await inspect(page, "streams");
  await button(page, "per_minute").click();
  await shows(query, "WINDOW TUMBLING");
});
