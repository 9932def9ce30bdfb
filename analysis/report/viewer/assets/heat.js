// The fixation map of Eq. 1–2, on a grid several times finer than σ.

const HEAT_COLOURS = [[252, 240, 150, 0], [252, 200, 70, 150], [240, 125, 35, 175], [195, 55, 85, 185], [95, 20, 110, 195]];
const REACH_SIGMAS = 6; // Beyond it, a Gaussian is under 2e-8 of its height.

// Null without a fixation that counts.
function heatMap(paths, size, sigmaDeg) {
  const points = paths.flatMap(({ viewing, counted }) => {
    const sigmaPx = sigmaDeg * viewing.pxPerDegree;
    return counted.map((fixation) => ({ ...fixation, sigmaX: sigmaPx / viewing.width, sigmaY: sigmaPx / viewing.height }));
  });
  if (!points.length) return null;
  const cells = (sidePx, name) => {
    const narrowest = points.reduce((least, point) => Math.min(least, point[name]), Infinity);
    return Math.min(sidePx, 1500, Math.max(160, Math.ceil(5 / narrowest)));
  };
  const width = cells(size.width, "sigmaX"), height = cells(size.height, "sigmaY"), z = new Float64Array(width * height);
  const timed = points.every((point) => !isNaN(point.duration));
  for (const point of points) {
    const [left, across] = bell(point.x, point.sigmaX, width), [top, down] = bell(point.y, point.sigmaY, height);
    const weight = timed ? Math.max(point.duration, 1e-3) : 1;
    for (let row = 0; row < down.length; row++) {
      const start = (top + row) * width + left, factor = weight * down[row];
      for (let column = 0; column < across.length; column++) z[start + column] += factor * across[column];
    }
  }
  const mean = z.reduce((sum, value) => sum + value, 0) / z.length;
  const sd = Math.sqrt(z.reduce((sum, value) => sum + (value - mean) ** 2, 0) / z.length);
  let peak = 0;
  z.forEach((value, at) => (peak = Math.max(peak, (z[at] = sd ? (value - mean) / sd : 0))));
  return { width, height, z, peak, timed, fixations: points.length, image: heatImage(z, width, height, peak) };
}

// The first cell that a 1-D Gaussian reaches, and its values from there.
function bell(centre, sigma, cells) {
  const first = Math.max(0, Math.floor((centre - REACH_SIGMAS * sigma) * cells));
  const stop = Math.min(cells, Math.ceil((centre + REACH_SIGMAS * sigma) * cells));
  return [first, new Float64Array(stop - first).map((_, at) => Math.exp(-0.5 * (((first + at + 0.5) / cells - centre) / sigma) ** 2))];
}

// Clear up to the mean, and darkest at the peak.
function heatImage(z, width, height, peak) {
  const canvas = blankCanvas(width, height), pixels = new ImageData(width, height);
  const last = HEAT_COLOURS.length - 1;
  z.forEach((value, at) => {
    const place = value > 0 ? (value / peak) * last : 0, below = Math.min(Math.floor(place), last - 1);
    const from = HEAT_COLOURS[below], to = HEAT_COLOURS[below + 1];
    for (let channel = 0; channel < 4; channel++) pixels.data[4 * at + channel] = from[channel] + (to[channel] - from[channel]) * (place - below);
  });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}
