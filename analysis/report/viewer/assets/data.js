// Reading what build.py packed. Positions become fractions of the stimulus, and times ms from its onset.

const byId = (name) => document.getElementById(`sv-${name}`);
const naturally = new Intl.Collator("en", { numeric: true }).compare; // P2 before P10.
const UNTIMED_MS = 300; // How long a fixation plays when nothing says how long it lasted.

function bytesOf(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

const inflated = (text) => new Response(new Blob([bytesOf(text)]).stream().pipeThrough(new DecompressionStream("deflate")));
const inflatedBytes = async (text) => new Uint8Array(await inflated(text).arrayBuffer());

// The inverse of packing.pack.
async function unpack(text) {
  const bytes = await inflatedBytes(text);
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

// A line of variables.py. `valueAt` takes the place of a viewing, or of a fixation.
async function variableOf(line) {
  const [about, packed] = line.split(","), variable = await inflated(about).json(), places = await unpack(packed);
  return { ...variable, valueAt: (at) => variable.levels[places[at]] };
}

async function readStudy() {
  const data = JSON.parse(byId("data").textContent), lines = (kind) => byId(`data-${kind}`).textContent.split("\n");
  const [names, settings, columns, fixations, variables] = await Promise.all([
    inflated(data.names).json(), inflated(data.settings).json(), unpackColumns(data.viewings), unpackColumns(data.fixations),
    Promise.all(lines("variables").filter(Boolean).map(variableOf)),
  ]);
  const pictures = lines("pictures"), contours = lines("contours"), traces = lines("traces"), scales = new Map(settings.scales);
  const stimuli = names.stimulus.map((name, at) => ({ at, name, viewings: [], picture: pictures[at], contours: contours[at] }));
  let first = 0;
  fixations.number = new Float64Array(fixations.x.length);
  const viewings = traces.map((samples, at) => {
    const stimulus = stimuli[columns.stimulus[at]], session = names.session[columns.session[at]];
    const viewing = {
      at, stimulus, session, samples, first,
      scale: scales.get(session),
      participant: names.participant[columns.participant[at]],
      regime: names.regime[columns.regime[at]],
      excluded: names.reason[columns.reason[at]],
      trial: columns.trial[at],
      showing: columns.showing[at],
      count: columns.count[at],
      width: columns.width[at],
      height: columns.height[at],
      pxPerDegree: columns.pxPerDegree[at] / 1e4,
      shownMs: columns.shown[at] / 10,
    };
    // As in fixations_used.csv, only those that count have a number.
    for (let number = 0; first < viewing.first + viewing.count; first++) {
      fixations.number[first] = names.excluded[fixations.excluded[first]] ? NaN : ++number;
    }
    stimulus.category = columns.category[at];
    stimulus.viewings.push(viewing);
    return viewing;
  });
  const participants = [...names.participant].sort(naturally);
  return { ...settings, names, participants, stimuli, viewings, fixations, variables, pictured: pictures.some(Boolean) };
}

// `clock` says what is known of time. Each fixation plays from `start` to `end`, which stand in for what is not.
// `passing` are the fixations that the filters let through, and `counted` are those of them that are not excluded.
function scanpathOf({ fixations: all, names }, viewing, passes) {
  const fixations = Array.from({ length: viewing.count }, (_, nth) => {
    const at = viewing.first + nth;
    return {
      number: all.number[at], x: all.x[at] / 1e4, y: all.y[at] / 1e4, onset: all.onset[at] / 10, duration: all.duration[at] / 10,
      part: names.part[all.part[at]], excluded: names.excluded[all.excluded[at]], passes: passes(at),
    };
  });
  const used = fixations.filter((one) => !one.excluded), passing = fixations.filter((one) => one.passes);
  const known = (name) => (used.length ? used : fixations).every((fixation) => !isNaN(fixation[name]));
  const clock = known("onset") ? "onsets" : known("duration") ? "durations" : "order";
  let end = 0, lengthMs = viewing.shownMs || 1;
  fixations.forEach((fixation, nth) => {
    fixation.start = clock === "onsets" && !isNaN(fixation.onset) ? fixation.onset : end;
    const untilNext = (clock === "onsets" && fixations[nth + 1]?.onset - fixation.onset) || UNTIMED_MS;
    end = fixation.end = fixation.start + (clock !== "order" && fixation.duration >= 0 ? fixation.duration : untilNext);
    lengthMs = Math.max(lengthMs, end);
  });
  return { fixations, used, passing, counted: used.filter((one) => one.passes), clock, lengthMs };
}

async function samplesOf(viewing) {
  if (!viewing?.samples) return null;
  const steps = await unpack(viewing.samples), count = steps.length / 5, { tickMs, stepDeg, speedSteps } = viewing.scale;
  const [time, x, y, speed, threshold] = [0, 1, 2, 3, 4].map((row) => {
    let total = 0;
    return steps.subarray(row * count, (row + 1) * count).map((step) => (total += step));
  });
  const scaled = (values, side) => values.map((value, at) => (speed[at] ? (value * stepDeg * viewing.pxPerDegree) / side : NaN));
  return {
    time: time.map((ticks) => ticks * tickMs),
    x: scaled(x, viewing.width),
    y: scaled(y, viewing.height),
    speed: speed.map((code) => (code ? ((code - 1) / speedSteps) ** 2 : NaN)),
    threshold: threshold.map((code) => (code ? viewing.scale.fixedDegS ?? code / speedSteps : NaN)),
    gapMs: (2.5 * viewing.scale.stride * 1000) / viewing.scale.rateHz,
  };
}

// A WebP file, or a line drawing as pictures.py packs it.
async function pictureOf({ picture }) {
  if (!picture.includes(",")) return picture ? createImageBitmap(new Blob([bytesOf(picture)])) : null;
  const fields = picture.split(","), [width, height, bits] = fields.map(Number), tiles = await inflatedBytes(fields[3]);
  const pixels = new ImageData(width, height), black = 2 ** bits - 1, across = Math.ceil(width / 2), rows = 4 / bits;
  for (let y = 0, at = 3; y < height; y++) {
    for (let x = 0; x < width; x++, at += 4) {
      pixels.data[at] = (((tiles[Math.floor(y / rows) * across + (x >> 1)] >> (bits * (2 * (y % rows) + (x & 1)))) & black) * 255) / black;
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
