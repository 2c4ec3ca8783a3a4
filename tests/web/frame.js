import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { button, flow, inspect, pane, runSql, shows } from "./harness.js";

flow("each page of an empty home says what to do", {}, async ({ page, url }) => {
  await page.goto(url);
  for (const [title, text] of [
    ["SQL", "No tables yet"],
    ["Networks", "No networks"],
    ["Streams", "No stream has a registered schema"],
    ["Key-value", "No values"],
    ["Sites", "No databases"],
    ["Retractions", "Nothing has been retracted"],
  ]) {
    await page.getByRole("link", { name: title }).click();
    await shows(page, text);
    await inspect(page, `empty-${title.toLowerCase()}`);
  }
});

let token = "";
flow(
  "a token is asked for, and its rights decide what is offered",
  {
    command: ["serve", "--require-tokens"],
    prepare: ({ run }) => {
      run("sql", "CREATE TABLE kept AS SELECT 7 AS lucky");
      token = run("token", "create", "analyst", "--rights", "data");
    },
  },
  async ({ page, url, run }) => {
    await page.goto(url);
    await page.getByLabel("Token").fill("propnet_guess");
    await page.keyboard.press("Enter");
    await shows(page, "the token is unknown");
    await inspect(page, "sign-in");
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await runSql(page, "SELECT * FROM kept");
    await shows(pane(page, "Result"), "lucky");
    assert.equal(await button(page, "Why row 1").count(), 0);
    // The catalog is listed after each run, and that is not to be the first request with a revoked token.
    const listing = page.waitForRequest("**/api/tables");
    await runSql(page, "DROP TABLE kept");
    await (await listing).response();
    await shows(page, "needs the right admin");
    assert.ok(!(await page.content()).includes(token));
    run("token", "revoke", "analyst");
    await button(page, "Run").click();
    await shows(page, "This server asks for a token");
  },
);

flow("a page of another site cannot call the server", {}, async ({ page, url, run }) => {
  const other = createServer((_, response) => response.end("elsewhere")).listen(0, "127.0.0.1");
  await once(other, "listening");
  const visitor = await page.context().browser().newPage();
  await visitor.goto(`http://127.0.0.1:${other.address().port}`);
  const answered = visitor.waitForEvent("requestfailed");
  await visitor.evaluate((target) => {
    const body = JSON.stringify({
      schema: JSON.stringify({ type: "record", name: "Planted", fields: [{ name: "a", type: "int" }] }),
    });
    fetch(`${target}/subjects/planted-value/versions`, { method: "POST", mode: "no-cors", body }).catch(() => {});
  }, url);
  await answered;
  await visitor.close();
  other.close();
  assert.equal(run("--format", "json", "sql", "SHOW TABLES"), "");
});
