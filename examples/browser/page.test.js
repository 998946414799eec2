// Draws on the page with the mouse, in headless Chromium. CHROMIUM names the browser, if it is not `chromium` on PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import sirv from "sirv";

// Each digit's strokes, as x,y in a square of 100.
const DIGITS = [
  ["50,10 32,20 25,50 32,80 50,90 68,80 75,50 68,20 50,10"],
  ["38,28 54,10 54,90", "50,12 50,90"],
  ["28,25 40,10 58,12 64,30 55,55 32,88 78,88"],
  ["28,16 50,10 66,20 62,38 46,48 66,56 72,74 56,90 28,86"],
  ["48,10 24,62 76,60", "62,36 54,90"],
  ["72,10 32,12 30,44 54,42 68,56 64,80 50,90 30,86"],
  ["56,10 38,26 30,60 38,86 58,90 72,76 62,58 32,62"],
  ["28,12 72,12 58,50 42,90", "34,52 76,50"],
  ["50,48 32,30 38,12 60,10 68,28 50,48 32,70 40,90 60,90 68,70 50,48"],
  ["66,24 52,10 34,16 30,36 46,46 66,40 66,24 72,66 62,88 36,88"],
];

const server = createServer(sirv(`${import.meta.dirname}/page`)).listen(0, "127.0.0.1");
await once(server, "listening");
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  // Chromium refuses to start its sandbox as root.
  chromiumSandbox: process.getuid?.() !== 0,
});
after(() => Promise.all([browser.close(), server.close()]));

const page = await browser.newPage();
page.on("pageerror", assert.ifError);
await page.goto(`http://127.0.0.1:${server.address().port}/`);

async function draw(stroke) {
  const { x, y, width } = await page.locator("canvas").boundingBox();
  const points = stroke.split(" ").map((point) => point.split(",").map((percent) => (percent * width) / 100));
  for (const [index, [right, down]] of points.entries()) {
    await page.mouse.move(x + right, y + down);
    if (index === 0) await page.mouse.down();
  }
  await page.mouse.up();
}

test("it reads each digit that is drawn", async () => {
  const answers = [];
  for (const strokes of DIGITS) {
    await page.getByRole("button", { name: "Clear" }).click();
    assert.equal(await page.locator("output").textContent(), "");
    for (const stroke of strokes) await draw(stroke);
    answers.push(await page.locator("output").textContent());
  }
  assert.deepEqual(answers, [..."0123456789"]);
});

test("it reads as many unseen digits as ONNX Runtime", async () => {
  const lines = (await readFile(`${import.meta.dirname}/../digits/unseen.csv`, "utf8")).trim().split("\n");
  const digits = lines.map((line) => line.split(",").map(Number));
  const correct = await page.evaluate(async (digits) => {
    const reader = new (await import("./wasm/digits_browser.js")).DigitReader();
    const isCorrect = ([label, ...pixels]) => {
      const probabilities = reader.read(pixels.map((pixel) => pixel / 16));
      return probabilities[label] === Math.max(...probabilities);
    };
    return digits.filter(isCorrect).length;
  }, digits);
  assert.equal(correct, 297);
});

test("an image of the wrong size is an exception", async () => {
  const read = async () => new (await import("./wasm/digits_browser.js")).DigitReader().read([0, 1]);
  await assert.rejects(page.evaluate(read), /expected 8 × 8 pixels, found 2/);
});
