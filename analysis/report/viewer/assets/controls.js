// What is chosen, and how the controls and keys change it.

const root = document.getElementById("sv"), study = await readStudy();
const LAYERS = { s: "paths", h: "heat", c: "parts", g: "gaze", e: "excluded", z: "close" };
const layers = () => Object.fromEntries(Object.values(LAYERS).map((name) => [name, byId(name).checked]));
const view = (root.view = {}); // All that is drawn, also for a look from the console.
let people = new Set(study.names.participant), wanted = null, asked = 0, playedAt = null;

const inRegime = (viewing) => !byId("regime").selectedIndex || viewing.regime === study.names.regime[byId("regime").selectedIndex - 1];
const offered = () => study.stimuli.filter((stimulus) => stimulus.viewings.some(inRegime));
const beside = (list, item, step) => list.at((list.indexOf(item) + step) % list.length);

// `wanted` is the viewing last chosen for the traces. On another stimulus, its participant's takes its place.
function select(stimulus, viewing = wanted) {
  wanted = viewing;
  fillMenus(study, offered(), stimulus);
  const paths = stimulus === view.stimulus && view.regime === byId("regime").value ? view.paths : pathsOf(stimulus);
  const chosen = paths.filter((path) => people.has(path.viewing.participant));
  const traced = chosen.find((path) => path.viewing === wanted) ?? chosen.find((path) => path.viewing.participant === wanted?.participant)
    ?? chosen.find((path) => path.viewing.samples) ?? chosen[0];
  return show({ stimulus, paths, chosen, traced, regime: byId("regime").value });
}

function pathsOf(stimulus) {
  const { colours } = study;
  return stimulus.viewings.filter(inRegime).map((viewing, nth) => ({
    viewing, ...scanpathOf(study, viewing), colour: colours[nth % colours.length], shape: SHAPES[Math.floor(nth / colours.length) % SHAPES.length],
  }));
}

async function show(next) {
  const turn = ++asked, { stimulus, paths, chosen, traced } = next, fresh = paths !== view.paths;
  Object.assign(view, next, { heat: null, crop: null, samples: null, loading: true });
  if (fresh) {
    const most = (measure) => paths.reduce((largest, path) => Math.max(largest, measure(path)), 0), lengthMs = Math.ceil(most((path) => path.lengthMs));
    const size = { width: most((path) => path.viewing.width), height: most((path) => path.viewing.height) };
    Object.assign(view, { size, lengthMs, timeMs: playedAt === null ? lengthMs : 0, fromMs: 0, hovered: null });
    byId("time").max = lengthMs;
    fillPeople(paths, { choose, trace, hover });
  }
  for (const path of paths) [path.box.checked, path.radio.checked] = [people.has(path.viewing.participant), path === traced];
  const [picture, parts, samples] = await Promise.all([pictureOf(stimulus), partsOf(study, stimulus), samplesOf(traced?.viewing)]);
  if (turn !== asked) return; // A key that is held down has gone on since.
  view.picture?.close();
  Object.assign(view, { picture, parts, samples, loading: false });
  root.ariaBusy = "false";
  byId("traced").textContent = traced ? tracedName(study, traced) : "";
  byId("stage").ariaLabel = `Scanpaths on ${stageCaption(view)}`;
  fillFixations(traced);
  relayer();
}

function relayer() {
  if (view.loading) return;
  if (layers().close) view.crop ??= closeUp(view);
  if (layers().heat) view.heat ??= heatMap(view.chosen, view.size, study.sigmaDeg);
  byId("key").textContent = keyWords(study, view, layers());
  draw();
}

function draw() {
  if (view.loading || !root.clientWidth) return;
  view.marks = drawStage(study, view, layers());
  drawTraces(study, view);
  byId("time").value = view.timeMs;
  byId("clock").textContent = byId("time").ariaValueText = clockWords(view);
  const words = nowWords(view);
  if (byId("now").textContent !== words) byId("now").textContent = byId("now").title = words;
}

function choosePeople(names) {
  people = new Set(names);
  select(view.stimulus);
}

function choose({ viewing }, chosen) {
  people[chosen ? "add" : "delete"](viewing.participant);
  select(view.stimulus);
}

function trace({ viewing }) {
  people.add(viewing.participant);
  select(view.stimulus, viewing);
}

function hover(path) {
  view.hovered = view.chosen.includes(path) ? path : null;
  draw();
}

function stepTrial(step) {
  if (!view.traced) return;
  const now = view.traced.viewing, own = study.viewings.filter((one) => one.participant === now.participant && inRegime(one));
  const sampled = own.some((one) => one.samples), stops = own.filter((one) => one === now || one.samples || !sampled);
  const next = beside(stops.sort((a, b) => a.session.localeCompare(b.session) || a.trial - b.trial), now, step);
  select(next.stimulus, next);
}

function play(playing) {
  playedAt = playing ? performance.now() : null;
  byId("play").textContent = playing ? "Pause" : "Play";
  byId("now").ariaLive = playing ? "off" : "polite";
  cancelAnimationFrame(view.frame);
  if (!playing) return;
  if (view.timeMs >= view.lengthMs) view.timeMs = 0;
  view.frame = requestAnimationFrame(advance);
}

function advance() {
  const now = performance.now();
  view.timeMs = Math.min(view.timeMs + (now - playedAt) * byId("speed").value, view.lengthMs);
  playedAt = now;
  view.timeMs < view.lengthMs ? (view.frame = requestAnimationFrame(advance)) : play(false);
  draw();
}

function seek(timeMs) {
  play(false);
  view.timeMs = clamp(timeMs, 0, view.lengthMs);
  draw();
}

function stepFixation(step) {
  const middles = (view.traced?.fixations ?? []).map((one) => (one.start + one.end) / 2);
  const from = step > 0 && view.timeMs >= view.lengthMs ? -1 : view.timeMs;
  seek(step > 0 ? middles.find((ms) => ms > from) ?? view.lengthMs : middles.findLast((ms) => ms < from) ?? 0);
}

function stepMenu(name, step) {
  const menu = byId(name);
  menu.selectedIndex = clamp(menu.selectedIndex + step, 0, menu.length - 1);
  menu.dispatchEvent(new Event("change"));
}

function save() {
  const download = `${view.stimulus.name.replace(/[^\p{L}\p{N}]+/gu, "_")}.png`;
  element("a", { href: byId("stage").toDataURL(), download }).click();
}

const CLICKS = {
  previous: () => select(beside(offered(), view.stimulus, -1)),
  next: () => select(beside(offered(), view.stimulus, 1)),
  all: () => choosePeople(study.names.participant),
  none: () => choosePeople([]),
  play: () => play(playedAt === null),
  back: () => stepFixation(-1),
  forward: () => stepFixation(1),
  earlier: () => stepTrial(-1),
  later: () => stepTrial(1),
  save,
};
const CHANGES = {
  category: () => select(offered().find((stimulus) => stimulus.category === +byId("category").value)),
  stimulus: () => select(study.stimuli[byId("stimulus").value]),
  regime: () => select(view.stimulus.viewings.some(inRegime) ? view.stimulus : offered()[0]),
  zoom: () => {
    view.fromMs = view.timeMs - view.lengthMs / byId("zoom").value / 2;
    draw();
  },
  ...Object.fromEntries(Object.values(LAYERS).map((name) => [name, relayer])),
};
const LETTER_KEYS = {
  p: CLICKS.previous, n: CLICKS.next, k: CLICKS.play, j: CLICKS.back, l: CLICKS.forward,
  t: (event) => stepTrial(event.shiftKey ? -1 : 1),
  o: () => choosePeople(people.size > 1 && view.traced ? [view.traced.viewing.participant] : study.names.participant),
  "<": () => stepMenu("speed", -1), ">": () => stepMenu("speed", 1),
  "-": () => stepMenu("zoom", -1), "+": () => stepMenu("zoom", 1), "=": () => stepMenu("zoom", 1),
  ...Object.fromEntries(Object.entries(LAYERS).map(([key, name]) => [key, () => byId(name).click()])),
};
// Other controls have their own use for these.
const CANVAS_KEYS = {
  " ": CLICKS.play, ArrowLeft: CLICKS.back, ArrowRight: CLICKS.forward, Home: () => seek(0), End: () => seek(Infinity),
  ArrowUp: () => view.traced && trace(beside(view.chosen, view.traced, -1)),
  ArrowDown: () => view.traced && trace(beside(view.chosen, view.traced, 1)),
};

for (const [name, action] of Object.entries(CLICKS)) byId(name).onclick = action;
for (const [name, action] of Object.entries(CHANGES)) byId(name).onchange = action;
byId("time").oninput = () => seek(+byId("time").value);
byId("fixations").ontoggle = () => fillFixations(view.traced);
byId("trace").onpointerdown = byId("trace").onpointermove = (event) => {
  if (event.type === "pointerdown") event.target.setPointerCapture(event.pointerId);
  if (event.buttons === 1 && event.target.hasPointerCapture(event.pointerId)) seek(timeUnder(view, event.offsetX));
};
byId("stage").onpointermove = (event) => (event.target.style.cursor = markUnder(view.marks, event) ? "pointer" : "");
byId("stage").onclick = (event) => {
  const mark = markUnder(view.marks, event);
  if (!mark) return;
  trace(mark.path);
  seek((mark.fixation.start + mark.fixation.end) / 2);
};
root.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const action = LETTER_KEYS[event.key.toLowerCase()] ?? (event.target.matches("canvas") && CANVAS_KEYS[event.key]);
  if (!action) return;
  event.preventDefault();
  action(event);
};

fill(byId("regime"), ["every", ...study.names.regime].map((name, at) => new Option(name, at)));
byId("regimes").hidden = study.names.regime.length < 2;
byId("parts").disabled = !study.stimuli.some((stimulus) => stimulus.contours);
byId("gaze").disabled = !study.viewings.some((viewing) => viewing.samples);
await select(study.stimuli[0]);
new ResizeObserver(draw).observe(byId("stage"));
