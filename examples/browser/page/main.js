// Follows the pointer, and shows what the model makes of the drawing.
import { draw, toPixels } from "./drawing.js";
import load, { DigitReader } from "./wasm/digits_browser.js";

const [canvas, clear, answer] = ["canvas", "button", "output"].map((tag) => document.querySelector(tag));
const meters = Array.from({ length: 10 }, (_, digit) => {
  const [label, meter] = ["label", "meter"].map((tag) => document.createElement(tag));
  label.append(`${digit} `, meter);
  document.querySelector("#probabilities").append(label);
  return meter;
});

await load();
const reader = new DigitReader();
const strokes = [];

function show() {
  draw(canvas.getContext("2d"), strokes, 20);
  const probabilities = strokes.length ? reader.read(toPixels(strokes)) : [];
  meters.forEach((meter, digit) => (meter.value = probabilities[digit] ?? 0));
  answer.value = strokes.length ? probabilities.indexOf(Math.max(...probabilities)) : "";
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  strokes.push([[event.offsetX, event.offsetY]]);
  show();
};
canvas.onpointermove = (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) {
    strokes.at(-1).push([event.offsetX, event.offsetY]);
    show();
  }
};
clear.onclick = () => {
  strokes.length = 0;
  show();
};
clear.disabled = false;
