// Shades from the server, as pixels in the page's colours.

export const BANDS = 32;
export const COLUMNS_A_SECOND = 100;

export const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** For each shade, a pixel: 256 of them, drawn by `paint` in a row. */
function palette(paint) {
  const context = new OffscreenCanvas(256, 1).getContext("2d");
  for (let shade = 1; shade < 256; shade++) {
    paint(context, shade);
    context.fillRect(shade, 0, 1, 1);
  }
  return new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer);
}

export function ramp(name, gamma) {
  const fillStyle = cssValue(name);
  return palette((context, shade) => Object.assign(context, { fillStyle, globalAlpha: (shade / 255) ** gamma }));
}

/** Labels have no order, so neighbours get hues far apart. */
export const hues = () => palette((context, label) => (context.fillStyle = `oklch(${62 + 8 * (label % 3)}% 0.1 ${(label * 137.5) % 360})`));

/** A canvas with a pixel for each shade. */
export function bitmap(width, height, colours, shadeAt, canvas = new OffscreenCanvas(width, height)) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let y = 0, n = 0; y < height; y++) for (let x = 0; x < width; x++) pixels[n++] = colours[shadeAt(x, y)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
