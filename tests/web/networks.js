import assert from "node:assert/strict";
import { button, flow, inspect, lacks, MARKUP, pane, shows, submit } from "./harness.js";

flow("a contradiction is traced, and ends with one retraction", { command: ["demo"] }, async ({ page, url }) => {
  const [graph, cell, derivation] = ["Graph", "Cell", "Derivation"].map((name) => pane(page, name));
  await page.goto(`${url}/#networks`);
  await shows(graph, "2 contradictions");
  const links = pane(page, "Hosts").getByText("link up");
  await links.nth(1).waitFor();
  assert.equal(await links.count(), 2);
  const readings = await button(graph, /^fahrenheit/).textContent();
  await lacks(button(graph, /^fahrenheit/), readings.replace("fahrenheit", ""));

  // The graph is asked for again while the mouse is down, and the click must still count.
  await button(graph, /^tonnes in stock/).click({ delay: 2500 });
  await button(cell, "Why tonnes in stock").click();
  await shows(derivation, "stocktaking/airport");
  await button(derivation, /^stocktaking\/depot/).click();
  await inspect(page, "networks");
  await button(derivation, /^Preview impact/).click();
  await shows(page.getByRole("dialog"), "tonnes in stock");
  await submit(page, {}, "Retract");
  await lacks(graph, "contradiction");
  await shows(cell, "60");
  await button(derivation, "Restore").click();
  await shows(graph, "2 contradictions");
});

const { NETWORK = "", IDENTITY = "" } = process.env;
const command = ["serve", "--connect", NETWORK, "--identity", IDENTITY];

flow("a large network is folded and searched", { command }, async ({ page, url }) => {
  const [graph, cell, derivation] = ["Graph", "Cell", "Derivation"].map((name) => pane(page, name));
  await page.goto(`${url}/#networks`);
  await shows(pane(page, "Hosts"), "no link");
  await button(graph, /^stage \*.*2,000 cells/).click();
  await inspect(page, "folded");
  await button(cell, "stage 3").click();
  await shows(cell, "Max(3)");
  await page.getByLabel("Search cells and propagators").fill("stage 1999");
  await button(graph, /^stage 1999/).click();
  await shows(graph, "step 1998");
  await button(cell, "Why stage 1999").click();
  await shows(derivation, "1960 more steps");
  await button(derivation, "Preview impact of start").waitFor();

  await page.getByLabel("Search cells and propagators").fill("<img");
  await button(graph, /^notes <img/).click();
  await button(cell, "Next").click();
  await shows(cell, "51 to 100 of 120");
  await cell.getByLabel("Filter by key").fill("119");
  await button(cell, `Why "${MARKUP} 119"`).click();
  await button(derivation, `Preview impact of ${MARKUP}`).waitFor();
});
