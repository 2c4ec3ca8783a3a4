import { button, flow, inspect, lacks, MARKUP, pane, shows, submit } from "./harness.js";

flow("the store is browsed, audited and corrected", { command: ["demo"] }, async ({ page, url, run }) => {
  const [browse, history, policies] = ["Browse", "History", "Policies"].map((name) => pane(page, name));
  await page.goto(`${url}/#kv`);
  for (const name of ["plant", "sensor", "s5", "History of offset"]) await button(browse, name).click();
  await shows(history, "spring check");
  await shows(history, "inspection");
  await inspect(page, "key-value");

  await button(browse, "Impact of room").click();
  await shows(page.getByRole("dialog"), "placed");
  await submit(page, {}, "Retract");
  await lacks(browse.getByLabel("Entries"), "freezer");
  await button(browse, "Restore").click();
  await shows(browse.getByLabel("Entries"), "freezer");

  const policy = "enable_dataprov_access /plant/settings";
  await button(policies, "Add a policy").click();
  await submit(page, { Policy: policy }, "Enable");
  run("kv", "put", "/plant/settings(id=alarm)/delay", MARKUP);
  await history.getByLabel("Resource").fill("/plant/settings");
  await button(history, "Show history").click();
  await shows(history, MARKUP);
  await button(policies, `Disable ${policy}`).click();
  await submit(page, {}, "Disable");
  await lacks(policies, policy);
});
