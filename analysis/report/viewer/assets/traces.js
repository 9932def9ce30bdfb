// One viewing over time: x, y and speed, with the detected fixations as bands behind them.

const GUTTER = 74, AXIS = 18, NUMBERS = 14;
const [X_COLOUR, Y_COLOUR, THRESHOLD_COLOUR] = ["#0072b2", "#007a5a", "#d62728"];

const spanOf = (view) => view.lengthMs / view.zoom; // The time in sight, from `view.fromMs` on.
const msPerPx = (view) => spanOf(view) / (byId("trace").clientWidth - GUTTER - MARGIN);
const timeUnder = (view, x) => view.fromMs + clamp((x - GUTTER) * msPerPx(view), 0, 0.9999 * spanOf(view));

function ticks(from, to, most) {
  const decade = 10 ** Math.floor(Math.log10((to - from) / most));
  const step = decade * [1, 2, 5, 10].find((factor) => (to - from) / (factor * decade) <= most), first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, nth) => +((first + nth) * step).toPrecision(12));
}

function drawTraces(study, view) {
  const { pen, width, height } = surface(byId("trace")), { traced, samples } = view;
  if (!traced) return write(pen, view.paths.length ? "Tick a participant to see their traces." : "No viewing passes the filters.", width / 2, height / 2, { align: "center" });
  const { fromMs } = view, toMs = fromMs + spanOf(view), right = width - MARGIN, top = NUMBERS, bottom = height - AXIS - 4;
  const xOf = (ms) => GUTTER + ((ms - fromMs) / (toMs - fromMs)) * (right - GUTTER);
  const fixations = traced.fixations.filter((one) => one.end >= fromMs && one.start <= toMs);
  const span = (start, end) => [Math.max(xOf(start), GUTTER), Math.min(xOf(end), right)];

  let numberedTo = 0;
  for (const fixation of fixations) {
    const [start, end] = span(fixation.start, fixation.end), middle = (start + end) / 2, half = 3.5 * `${fixation.number}`.length;
    fillBox(pen, fixation.excluded ? hatching(pen) : fixation.passes ? "#dcebf5" : PANEL, start, top, Math.max(end - start - 1, 1), bottom - top);
    if (fixation.excluded || middle - half < numberedTo) continue;
    write(pen, fixation.number, middle, top - 6, { align: "center" });
    numberedTo = middle + half + 3;
  }
  const lanes = [positionLane("x", X_COLOUR, traced.viewing.width), positionLane("y", Y_COLOUR, traced.viewing.height)];
  if (samples) lanes.push(speedLane);
  lanes.forEach((drawLane, nth) => {
    const each = (bottom - top) / lanes.length, lane = { left: GUTTER, top: top + nth * each, bottom: top + (nth + 1) * each, right };
    line(pen, [[GUTTER, lane.bottom], [right, lane.bottom]], "#b9bfc6");
    drawLane(pen, lane, { fromMs, toMs, xOf, span, fixations, samples });
  });
  if (samples) for (const [start, end] of lostSpans(samples, traced.lengthMs)) {
    const [from, to] = span(start, end);
    if (to > from) fillBox(pen, INK, from, bottom - 4, Math.max(to - from, 1), 4);
  }
  if (traced.clock !== "order") {
    write(pen, "ms", 0, bottom + 11);
    for (const ms of ticks(fromMs, toMs, width / 90)) {
      line(pen, [[xOf(ms), bottom], [xOf(ms), bottom + 3]], MUTED);
      write(pen, ms, xOf(ms), bottom + 11, { align: xOf(ms) > width - 20 ? "right" : "center" });
    }
  }
  if (study.pilot) write(pen, "PILOT DATA", 0, top - 6, { colour: WARN, bold: true, room: GUTTER - 4 });
  if (fromMs <= view.timeMs && view.timeMs <= toMs + 1e-6) line(pen, [[xOf(view.timeMs), top], [xOf(view.timeMs), bottom]], INK, 1.5);
  if (view.zoom > 1) {
    const across = right - GUTTER; // Where the part in sight lies in the whole.
    fillBox(pen, LINE, GUTTER, height - 3, across, 3);
    fillBox(pen, MUTED, GUTTER + (across * fromMs) / view.lengthMs, height - 3, Math.max(2, across / view.zoom), 3);
  }
}

const positionLane = (axis, colour, sidePx) => (pen, lane, shown) => {
  const { samples, fixations, fromMs, toMs } = shown;
  const values = [...fixations.map((one) => one[axis]), ...(samples?.[axis].filter((_, at) => samples.time[at] >= fromMs && samples.time[at] <= toMs) ?? [])];
  // The scale follows what is in sight, but not a blink's dive far off the stimulus.
  let least = Infinity, most = -Infinity;
  for (const value of values) if (value > -0.5 && value < 1.5) [least, most] = [Math.min(least, value), Math.max(most, value)];
  if (least > most) [least, most] = [0, 1];
  const pad = Math.max(0.12 * (most - least), 0.015), from = (least - pad) * sidePx, to = (most + pad) * sidePx;
  // Up the lane is right on the stimulus for x, and up for y.
  const yOf = (px) => lane.top + ((axis === "x" ? to - px : px - from) / (to - from)) * (lane.bottom - lane.top);
  labelLane(pen, lane, [axis, "px"], colour, ticks(from, to, 5), yOf);
  clipped(pen, lane, () => {
    for (const one of fixations) line(pen, shown.span(one.start, one.end).map((x) => [x, yOf(one[axis] * sidePx)]), samples ? `${colour}55` : colour, samples ? 4 : 2);
    if (samples) drawSamples(pen, shown, colour, (at) => yOf(samples[axis][at] * sidePx));
  });
};

// On a square-root scale, which shows the noise near the threshold as well as the peaks.
function speedLane(pen, lane, shown) {
  const { samples, fromMs, toMs } = shown;
  const highest = (values) => values.reduce((most, value, at) => (value > most && samples.time[at] >= fromMs && samples.time[at] <= toMs ? value : most), 0);
  const ceiling = Math.max(clamp(1.1 * highest(samples.speed), 120, 1000), 1.2 * highest(samples.threshold));
  const yOf = (speed) => lane.bottom - Math.sqrt(speed / ceiling) * (lane.bottom - lane.top - 2);
  labelLane(pen, lane, ["speed", "°/s"], INK, ceiling > 520 ? [20, 150, 400] : ceiling > 260 ? [10, 75, 200] : [10, 80], yOf);
  clipped(pen, lane, () => {
    drawSamples(pen, shown, INK, (at) => yOf(samples.speed[at]));
    drawSamples(pen, shown, THRESHOLD_COLOUR, (at) => yOf(samples.threshold[at]));
  });
}

function drawSamples(pen, { samples, fromMs, toMs, xOf }, colour, yOf) {
  samplePath(pen, samples, fromMs - samples.gapMs, toMs + samples.gapMs, (at) => xOf(samples.time[at]), yOf);
  stroke(pen, colour, 1.1);
}

function labelLane(pen, lane, [name, unit], colour, values, yOf) {
  const middle = (lane.top + lane.bottom) / 2;
  write(pen, name, 0, middle - 6, { colour, bold: true });
  write(pen, unit, 0, middle + 7);
  for (const value of values.filter((one) => yOf(one) > lane.top + 5 && yOf(one) < lane.bottom - 4)) {
    write(pen, value, GUTTER - 6, yOf(value), { align: "right" });
    line(pen, [[GUTTER - 3, yOf(value)], [GUTTER, yOf(value)]], MUTED);
  }
}

// From the last tracked sample before each loss to the first one after it.
function lostSpans({ time, speed, gapMs }, lengthMs) {
  const spans = [];
  let lastMs = 0, lost = false;
  time.forEach((ms, at) => {
    if (isNaN(speed[at])) return void (lost = true);
    if (lost || ms - lastMs > gapMs) spans.push([lastMs, ms]);
    [lastMs, lost] = [ms, false];
  });
  return lost || lengthMs - lastMs > gapMs ? [...spans, [lastMs, lengthMs]] : spans;
}

function hatching(pen) {
  const tile = blankCanvas(6, 6);
  line(tile.getContext("2d"), [[0, 6], [6, 0]], "#aab1b9");
  return pen.createPattern(tile, "repeat");
}
