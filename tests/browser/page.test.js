// The graph page in a real browser. It needs `cargo build`, and Chromium on PATH or in CHROMIUM.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import process from "node:process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const root = path.resolve(import.meta.dirname, "../..");
const binary = path.resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/lockstep");
const components = path.resolve(root, process.env.LOCKSTEP_SHARED ?? "../shared", "corpus/kubeflow/components");
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "lockstep-page-"));
const onPath = (process.env.PATH ?? "").split(path.delimiter).flatMap((place) => ["chromium", "chromium-browser", "google-chrome"].map((name) => path.join(place, name)));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? onPath.find((file) => fs.existsSync(file)),
  args: ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});

after(async () => {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
});

/** @param {string[]} words @returns {string} */
function lockstep(words) {
  return execFileSync(binary, words, { cwd: folder, encoding: "utf8", maxBuffer: 1 << 28, timeout: 300_000, stdio: "pipe" });
}

/** Opens a page, and keeps its errors and the requests that it makes for anything else. @param {string} file */
async function open(file) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const address = pathToFileURL(path.join(folder, file)).href;
  /** @type {string[]} */
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => troubles.push(message.text()));
  page.on("request", (request) => request.url().startsWith(address) || troubles.push(request.url()));
  await page.goto(address);
  return { page, troubles };
}

/** @param {string[]} files */
function graphOf(files) {
  fs.writeFileSync(path.join(folder, "graph.html"), lockstep(["graph", "--format", "html", ...files.flatMap((file) => ["-f", file])]));
  return open("graph.html");
}

/** @param {string} name @returns {string} A file with a Namespace, a role of that name, and its binding. */
function roleAndBinding(name) {
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1" };
  const objects = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } },
    { ...rbac, kind: "Role", metadata: { name, namespace: "shop" } },
    { ...rbac, kind: "RoleBinding", metadata: { name: "readers", namespace: "shop" }, roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name } },
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "aside", namespace: "default" } },
  ];
  fs.writeFileSync(path.join(folder, "shop.yaml"), objects.map((object) => JSON.stringify(object)).join("\n---\n"));
  return "shop.yaml";
}

test("a bundle opens to its objects, and an object to its edges and their reasons", async () => {
  const { page, troubles } = await graphOf([roleAndBinding("reader")]);
  assert.deepEqual(await page.locator(".stage h3").allTextContents(), ["Stage 1", "Stage 2", "Stage 3"]);
  assert.deepEqual(await page.locator("#panel .object").allTextContents(), ["Namespace shop", "Role shop/reader", "RoleBinding shop/readers"]);
  assert.equal(await page.locator("#lines path.chain").count(), 2);
  assert.equal(await page.locator("#stages .object").count(), 0);

  await page.locator(".card summary").nth(1).click();
  await page.locator("#stages .object", { hasText: "shop/reader" }).click();
  assert.deepEqual(await page.locator("#panel h3").allTextContents(), ["It waits for (1)", "These wait for it (1)"]);
  const { edges } = JSON.parse(lockstep(["graph", "--format", "json", "-f", "shop.yaml"]));
  const edge = edges.find((/** @type {{from: string}} */ one) => one.from.startsWith("Role."));
  assert.equal(await page.locator("#panel .reason").last().textContent(), `until applied: ${edge.reason}`);

  await page.reload();
  assert.equal(await page.locator("#panel h2").textContent(), edge.from);
  assert.deepEqual(troubles, []);
});

test("search leaves only what matches", async () => {
  const { page } = await graphOf([roleAndBinding("reader")]);
  await page.keyboard.press("/");
  await page.keyboard.type("configmap ASIDE");
  assert.equal(await page.locator("#found").textContent(), "1 of 4 objects match");
  assert.deepEqual(await page.locator("#stages .object:visible").allTextContents(), ["default/aside"]);
  assert.equal(await page.locator(".stage:visible").count(), 1);
});

test("a name that looks like markup stays text", async () => {
  const name = `<!--<script><img src=x>"'&amp;`;
  const { page, troubles } = await graphOf([roleAndBinding(name)]);
  await page.locator("#panel .object").nth(1).click();
  assert.equal(await page.locator("#panel h2").textContent(), `Role.rbac.authorization.k8s.io/shop/${name}`);
  assert.equal(await page.locator("img").count(), 0);
  assert.deepEqual(troubles, []);
});

test("the report of a run has a timeline, with its critical path first", async () => {
  lockstep(["install", "--sandbox", "--name", "shop", "--report", "report.html", "-f", roleAndBinding("reader")]);
  const { page, troubles } = await open("report.html");
  assert.equal(await page.locator("#panel h2").textContent(), "The critical path");
  assert.equal(await page.locator("#timeline .row").count(), await page.locator("#panel li").count());
  await page.locator("#everything").check();
  assert.equal(await page.locator("#timeline .row").count(), 4);
  await page.locator("#timeline .object", { hasText: "readers" }).click();
  assert.match((await page.locator("#panel .facts").last().textContent()) ?? "", /^created, from /);
  assert.deepEqual(troubles, []);
});

test("Kubeflow fits a few screens, and every object can be reached", { skip: !fs.existsSync(components) }, async () => {
  const { page, troubles } = await graphOf(fs.readdirSync(components).map((file) => path.join(components, file)));
  const size = await page.evaluate(() => [document.documentElement.scrollWidth, document.documentElement.scrollHeight]);
  assert.ok(size[0] <= 1440 && size[1] < 4 * 900, String(size));
  await page.locator("#expand").click();
  await page.waitForFunction(() => document.querySelectorAll("#stages .object").length === 611, null, { polling: 100 });
  assert.deepEqual(troubles, []);
});
