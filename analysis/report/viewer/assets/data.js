// Reading what build.py packed. Positions become fractions of the stimulus, and times ms from its onset.

const byId = (name) => document.getElementById(`sv-${name}`);
const UNTIMED_MS = 300; // How long a fixation plays when nothing says how long it lasted.

function bytesOf(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

const inflated = (text) => new Response(new Blob([bytesOf(text)]).stream().pipeThrough(new DecompressionStream("deflate")));

// The inverse of packing.pack.
async function unpack(text) {
  const bytes = new Uint8Array(await inflated(text).arrayBuffer());
  const planes = bytes[0], count = (bytes.length - 1) / planes, values = new Float64Array(count);
  for (let at = 0; at < count; at++) {
    let zigzag = 0;
    for (let plane = 0; plane < planes; plane++) zigzag |= bytes[1 + plane * count + at] << (8 * plane);
    values[at] = zigzag === -1 ? NaN : (zigzag >>> 1) ^ -(zigzag & 1);
  }
  return values;
}

async function unpackColumns(columns) {
  return Object.fromEntries(await Promise.all(Object.entries(columns).map(async ([name, text]) => [name, await unpack(text)])));
}

async function readStudy() {
  const data = JSON.parse(byId("data").textContent), lines = (kind) => byId(`data-${kind}`).textContent.split("\n");
  const [names, settings, columns, fixations] = await Promise.all([
    inflated(data.names).json(), inflated(data.settings).json(), unpackColumns(data.viewings), unpackColumns(data.fixations),
  ]);
  const pictures = lines("pictures"), contours = lines("contours"), traces = lines("traces"), scales = new Map(settings.scales);
  const stimuli = names.stimulus.map((name, at) => ({ at, name, viewings: [], picture: pictures[at], contours: contours[at] }));
  let first = 0;
  const viewings = traces.map((samples, at) => {
    const stimulus = stimuli[columns.stimulus[at]], session = names.session[columns.session[at]];
    const viewing = {
      stimulus, session, samples, first,
      scale: scales.get(session),
      participant: names.participant[columns.participant[at]],
      regime: names.regime[columns.regime[at]],
      trial: columns.trial[at],
      showing: columns.showing[at],
      count: columns.count[at],
      width: columns.width[at],
      height: columns.height[at],
      pxPerDegree: columns.pxPerDegree[at] / 1e4,
      shownMs: columns.shown[at] / 10,
    };
    first += viewing.count;
    stimulus.category = columns.category[at];
    stimulus.viewings.push(viewing);
    return viewing;
  });
  return { ...settings, names, stimuli, viewings, fixations, pictured: pictures.some(Boolean) };
}

// `clock` says what is known of time. Each fixation plays from `start` to `end`, which stand in for what is not.
function scanpathOf({ fixations: all, names }, viewing) {
  const fixations = Array.from({ length: viewing.count }, (_, nth) => {
    const at = viewing.first + nth;
    return {
      number: nth + 1, x: all.x[at] / 1e4, y: all.y[at] / 1e4, onset: all.onset[at] / 10, duration: all.duration[at] / 10,
      part: names.part[all.part[at]], excluded: names.excluded[all.excluded[at]],
    };
  });
  const counted = fixations.filter((fixation) => !fixation.excluded);
  const known = (name) => (counted.length ? counted : fixations).every((fixation) => !isNaN(fixation[name]));
  const clock = known("onset") ? "onsets" : known("duration") ? "durations" : "order";
  let end = 0, lengthMs = viewing.shownMs || 1;
  fixations.forEach((fixation, nth) => {
    fixation.start = clock === "onsets" && !isNaN(fixation.onset) ? fixation.onset : end;
    const untilNext = (clock === "onsets" && fixations[nth + 1]?.onset - fixation.onset) || UNTIMED_MS;
    end = fixation.end = fixation.start + (clock !== "order" && fixation.duration >= 0 ? fixation.duration : untilNext);
    lengthMs = Math.max(lengthMs, end);
  });
  return { fixations, counted, clock, lengthMs };
}

async function samplesOf(viewing) {
  if (!viewing?.samples) return null;
  const steps = await unpack(viewing.samples), count = steps.length / 4, { tickMs, stepDeg, speedSteps } = viewing.scale;
  const [time, x, y, speed] = [0, 1, 2, 3].map((row) => {
    let total = 0;
    return steps.subarray(row * count, (row + 1) * count).map((step) => (total += step));
  });
  const scaled = (values, side) => values.map((value, at) => (speed[at] ? (value * stepDeg * viewing.pxPerDegree) / side : NaN));
  return {
    time: time.map((ticks) => ticks * tickMs),
    x: scaled(x, viewing.width),
    y: scaled(y, viewing.height),
    speed: speed.map((code) => (code ? ((code - 1) / speedSteps) ** 2 : NaN)),
    gapMs: (2.5 * viewing.scale.stride * 1000) / viewing.scale.rateHz,
  };
}

// A WebP file, or a line drawing as pictures.py packs it.
async function pictureOf({ picture }) {
  if (!picture.includes(",")) return picture ? createImageBitmap(new Blob([bytesOf(picture)])) : null;
  const fields = picture.split(","), [width, height, bits] = fields.map(Number), tiles = await unpack(fields[3]);
  const pixels = new ImageData(width, height), black = 2 ** bits - 1, across = Math.ceil(width / 2);
  for (let y = 0, at = 3; y < height; y++) {
    for (let x = 0; x < width; x++, at += 4) {
      pixels.data[at] = (((tiles[(y >> 1) * across + (x >> 1)] >> (bits * (2 * (y & 1) + (x & 1)))) & black) * 255) / black;
    }
  }
  return createImageBitmap(pixels);
}

async function partsOf(study, { contours }) {
  if (!contours) return [];
  const numbers = (await unpack(contours)).values(), next = () => numbers.next().value;
  const parts = Array.from({ length: next() }, () => ({ label: study.labels[next()], x: next() / 1000, y: next() / 1000, rings: [] }));
  let x = 0, y = 0;
  for (const [part, length] of Array.from({ length: next() }, () => [parts[next()], next()])) {
    part.rings.push(Array.from({ length }, () => [(x += next()) / 1000, (y += next()) / 1000]));
  }
  return parts;
}
