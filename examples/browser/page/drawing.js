// A drawing is a list of strokes, and a stroke a list of points.

// The training digits were scaled to fill a bitmap, whose ink was then counted in blocks.
const [BITMAP, BLOCK, PEN] = [32, 4, 6];
const SIDE = BITMAP / BLOCK;

export function draw(context, strokes, lineWidth) {
  context.reset();
  Object.assign(context, { lineWidth, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    context.moveTo(...stroke[0]);
    stroke.forEach((point) => context.lineTo(...point));
  }
  context.stroke();
}

/** The model's 8 × 8 pixels, each from 0 to 1. */
export function toPixels(strokes) {
  const context = new OffscreenCanvas(BITMAP, BITMAP).getContext("2d");
  draw(context, fitted(strokes), PEN);
  const { data } = context.getImageData(0, 0, BITMAP, BITMAP);
  const pixels = new Float32Array(SIDE * SIDE);
  for (let y = 0; y < BITMAP; y++) {
    for (let x = 0; x < BITMAP; x++) {
      const ink = data[4 * (y * BITMAP + x) + 3] / 255;
      pixels[Math.floor(y / BLOCK) * SIDE + Math.floor(x / BLOCK)] += ink / BLOCK ** 2;
    }
  }
  return pixels;
}

/** Centred in the bitmap, and as large as fits. */
function fitted(strokes) {
  const spans = [0, 1].map((axis) => {
    const coordinates = strokes.flat().map((point) => point[axis]);
    const [low, high] = [Math.min(...coordinates), Math.max(...coordinates)];
    return { middle: (low + high) / 2, length: high - low };
  });
  const scale = (BITMAP - PEN) / Math.max(spans[0].length, spans[1].length, 1);
  const fit = (coordinate, axis) => BITMAP / 2 + (coordinate - spans[axis].middle) * scale;
  return strokes.map((stroke) => stroke.map((point) => point.map(fit)));
}
