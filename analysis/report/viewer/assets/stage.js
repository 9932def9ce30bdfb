// The stimulus, with the map, the contours, raw gaze and the scanpaths over it.

// Shapes tell apart the participants who share a colour. Each is its corners, a turn in degrees, and for a star how far
// out its inner corners lie. The first is the circle.
const SHAPES = [[48, 0], [4, 45], [4, 0], [3, -90], [3, 90], [5, -90], [3, 0], [3, 180], [10, -90, 0.55], [8, 0, 0.5], [8, 45, 0.5]];
const MARGIN = 10, FOOT = 20, GAZE_COLOUR = "#3b0f70", PART_COLOUR = "#2b8cc4";
const WHOLE = { left: 0, top: 0, right: 1, bottom: 1 };

// A participant's look is the same on every stimulus, whoever else is shown.
function lookOf({ participants, colours }, participant) {
  const nth = participants.indexOf(participant);
  return { colour: colours[nth % colours.length], shape: SHAPES[Math.floor(nth / colours.length) % SHAPES.length] };
}

// The corners of a shape with the area of a circle of that radius.
function cornersOf([count, turnDeg, inner = 1], x, y, radius) {
  const step = (2 * Math.PI) / count, outer = radius * Math.sqrt(step / Math.sin(step) / inner);
  return Array.from({ length: count }, (_, nth) => {
    const angle = (turnDeg * Math.PI) / 180 + nth * step, reach = nth % 2 ? inner * outer : outer;
    return [x + reach * Math.cos(angle), y + reach * Math.sin(angle)];
  });
}

function drawStage(study, view, layers) {
  const { pen, width, height } = surface(byId("stage")), footY = height - FOOT / 2 - 2;
  fillBox(pen, PANEL, 0, 0, width, height);
  const area = { left: 0, top: markPilot(pen, study.pilot, 0, 0, width), right: width, bottom: height - FOOT };
  const marks = drawScene(pen, frameIn(area, view, layers), view, layers), keyed = layers.heat && view.heat;
  if (keyed) drawHeatKey(pen, view.heat, width - 118, footY);
  write(pen, shortened(pen, stageCaption(view), width - (keyed ? 158 : 16)), 8, footY);
  return marks;
}

// Where the stimulus lies if it, or its close-up, is as large as `area` allows.
function frameIn(area, { size, crop: close }, layers) {
  const crop = layers.close ? close : WHOLE, wide = size.width * (crop.right - crop.left), high = size.height * (crop.bottom - crop.top);
  const scale = Math.min((area.right - area.left - 2 * MARGIN) / wide, (area.bottom - area.top - 2 * MARGIN) / high);
  const across = size.width * scale, down = size.height * scale;
  const left = (area.left + area.right - across * (crop.left + crop.right)) / 2, top = (area.top + area.bottom - down * (crop.top + crop.bottom)) / 2;
  const radiusAt250 = Math.max(6, (Math.max(wide, high) * scale) / 52);
  return {
    area, box: [left, top, across, down], shown: [wide * scale, high * scale],
    x: (x) => left + x * across,
    y: (y) => top + y * down,
    // A fixation far off the stimulus stays in sight, at the edge.
    place: ({ x, y }) => [clamp(left + x * across, area.left + 5, area.right - 5), clamp(top + y * down, area.top + 5, area.bottom - 5)],
    radius: (ms) => Math.max(2, radiusAt250 * Math.sqrt(isNaN(ms) ? 1 : Math.max(ms, 0) / 250)),
  };
}

// Returns the fixations that it drew, with their places, the topmost last.
function drawScene(pen, frame, view, layers) {
  const [left, top, across, down] = frame.box, front = view.hovered ?? view.traced, withGaze = layers.gaze && view.samples;
  let marks = [];
  clipped(pen, frame.area, () => {
    fillBox(pen, LINE, left - 1, top - 1, across + 2, down + 2);
    fillBox(pen, "#fff", ...frame.box);
    if (view.picture) pen.drawImage(view.picture, ...frame.box);
    if (layers.heat && view.heat) pen.drawImage(view.heat.image, ...frame.box);
    if (layers.parts) drawParts(pen, frame, view.parts);
    marks = (layers.paths ? [...view.chosen] : []).sort((a, b) => (a === front) - (b === front)).flatMap((path) => {
      pen.globalAlpha = (path === front ? 1 : view.hovered ? 0.15 : 0.6) * (withGaze ? 0.5 : 1);
      return drawScanpath(pen, frame, path, view, path === front, layers.excluded);
    });
    pen.globalAlpha = 1;
    if (withGaze) drawGaze(pen, frame, view);
    for (const { path, fixation, x, y, radius } of marks) {
      if (path !== front || fixation.excluded) continue;
      const aside = withGaze ? 0.7 * radius + 5 : 0; // The samples lie where the number would.
      write(pen, fixation.number, x + aside, y - aside + 0.5, { colour: INK, align: "center", bold: true, halo: true, size: Math.max(11, frame.radius(250)) });
    }
  });
  return marks;
}

const markUnder = (marks, { offsetX, offsetY }) => marks.findLast(({ x, y, radius }) => Math.hypot(x - offsetX, y - offsetY) <= radius + 2);

// The part of the stimulus that holds the ink and every fixation that counts.
function closeUp({ picture, paths }) {
  const side = 64, pen = penOf(blankCanvas(side, side), 1), points = paths.flatMap((path) => path.counted);
  fillBox(pen, "#fff", 0, 0, side, side);
  if (picture) pen.drawImage(picture, 0, 0, side, side);
  pen.getImageData(0, 0, side, side).data.forEach((value, at) => {
    if (value < 245) points.push({ x: (((at >> 2) % side) + 0.5) / side, y: (Math.floor((at >> 2) / side) + 0.5) / side });
  });
  if (!points.length) return WHOLE;
  const edge = (name, pick, pad) => clamp(points.reduce((far, point) => pick(far, point[name]), points[0][name]) + pad, 0, 1);
  return { left: edge("x", Math.min, -0.04), top: edge("y", Math.min, -0.04), right: edge("x", Math.max, 0.04), bottom: edge("y", Math.max, 0.04) };
}

function drawParts(pen, frame, parts) {
  for (const part of parts) {
    pen.beginPath();
    for (const ring of part.rings) {
      polyline(pen, ring.map(([x, y]) => [frame.x(x), frame.y(y)]));
      pen.closePath();
    }
    pen.fillStyle = "#56b4e91c";
    pen.fill("evenodd");
    stroke(pen, PART_COLOUR, 1.2);
  }
  const taken = [];
  for (const part of parts) {
    const x = frame.x(part.x), half = 3 * part.label.length + 2;
    const free = (y) => !taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 11);
    const y = [0, 12, -12].map((shift) => frame.y(part.y) + shift).find(free);
    // A row of windows needs one label.
    if (y === undefined || taken.some((other) => other.label === part.label && Math.hypot(other.x - x, other.y - y) < 120)) continue;
    taken.push({ x, y, half, label: part.label });
    write(pen, part.label, x, y, { colour: "#00476f", align: "center", halo: true });
  }
}

function drawGaze(pen, frame, { samples, timeMs }) {
  const xOf = (at) => frame.x(samples.x[at]), yOf = (at) => frame.y(samples.y[at]);
  samplePath(pen, samples, 0, timeMs, xOf, yOf);
  stroke(pen, "#fffc", 3);
  stroke(pen, GAZE_COLOUR, 0.7);
  samples.time.forEach((ms, at) => ms <= timeMs && fillBox(pen, GAZE_COLOUR, xOf(at) - 1.1, yOf(at) - 1.1, 2.2, 2.2));
}

function drawScanpath(pen, frame, path, { timeMs, lengthMs }, inFront, withExcluded) {
  const seen = path.fixations.filter((one) => one.start <= timeMs && !isNaN(one.x + one.y) && (withExcluded || !one.excluded));
  seen.slice(1).forEach((to, nth) => {
    const from = seen[nth], ends = [frame.place(from), frame.place(to)];
    if (!from.passes || !to.passes) return;
    if (inFront) line(pen, ends, "#fffb", 4.5);
    line(pen, ends, path.colour, inFront ? 2.4 : 1.2, from.excluded || to.excluded ? [2, 5] : []);
  });
  return seen.filter((one) => one.passes).map((fixation) => {
    // Its area is its duration so far, whoever is traced.
    const radius = frame.radius(Math.min(fixation.duration, timeMs - fixation.start)), [x, y] = frame.place(fixation);
    if (timeMs <= fixation.end && timeMs < lengthMs) {
      outline(pen, path.shape, x, y, radius + 4);
      stroke(pen, path.colour, 1.5);
    }
    drawMark(pen, path, x, y, radius, fixation.excluded);
    return { path, fixation, x, y, radius };
  });
}

function drawMark(pen, { shape, colour }, x, y, radius, excluded) {
  outline(pen, shape, x, y, radius);
  pen.fillStyle = excluded ? "#fffc" : `${colour}c0`;
  pen.fill();
  excluded ? stroke(pen, colour, 1.5, [2, 3.5]) : stroke(pen, "#fff", 1);
}

function outline(pen, shape, x, y, radius) {
  pen.beginPath();
  polyline(pen, cornersOf(shape, x, y, radius));
  pen.closePath();
}

function drawHeatKey(pen, heat, left, y, size = 11) {
  const width = 7.3 * size, colours = pen.createLinearGradient(left, 0, left + width, 0);
  HEAT_COLOURS.forEach(([r, g, b, alpha], nth) => colours.addColorStop(nth / (HEAT_COLOURS.length - 1), `rgb(${r} ${g} ${b} / ${alpha / 255})`));
  for (const colour of ["#fff", colours]) fillBox(pen, colour, left, y - 0.4 * size, width, 0.8 * size);
  write(pen, "z  0", left - 4, y, { align: "right", size });
  write(pen, heat.peak.toFixed(1), left + width + 4, y, { size });
}
