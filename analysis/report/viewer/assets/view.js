// What is chosen, and the actions that change it.

const root = document.getElementById("sv"), study = await readStudy(), variables = filterable(study);
const LAYERS = { s: "paths", h: "heat", c: "parts", g: "gaze", e: "excluded", z: "close" }, MOST_ZOOM = 256;
const layers = () => Object.fromEntries(Object.values(LAYERS).map((name) => [name, byId(name).checked]));
const view = (root.view = { zoom: 1, filters: [] }); // All that is drawn, also for a look from the console.
let people = new Set(study.participants), wanted = null, asked = 0, playedAt = null;

const beside = (list, item, step) => list.at((list.indexOf(item) + step) % list.length);
const focusStage = () => byId("stage").focus({ preventScroll: true });

function addFilter(filter) {
  const remove = () => {
    view.filters = view.filters.filter((other) => other !== filter);
    filter.box.remove();
    focusStage();
    refilter();
  };
  view.filters.push(filter);
  byId("filters").append((filter.box = filterBox(filter, { changed: refilter, remove })));
  return filter;
}

// If the stimulus has no viewing left, the next one that has takes its place.
function refilter() {
  const { stimuli } = (view.passed = applyFilters(study, view.filters));
  select(stimuli.find((one) => one.at >= view.stimulus.at) ?? stimuli[0] ?? view.stimulus);
}

// `wanted` is the viewing last chosen for the traces. On another stimulus, its participant's takes its place.
function select(stimulus = view.stimulus, viewing = wanted) {
  wanted = viewing;
  if (stimulus !== view.stimulus || view.passed !== view.pathsPassed) takeStimulus(stimulus);
  const chosen = view.paths.filter((path) => people.has(path.viewing.participant));
  const traced = chosen.find((path) => path.viewing === wanted) ?? chosen.find((path) => path.viewing.participant === wanted?.participant)
    ?? chosen.find((path) => path.viewing.samples) ?? chosen[0];
  Object.assign(view, { chosen, traced, heat: null, crop: null, samples: null, loading: true });
  for (const path of view.paths) [path.box.checked, path.radio.checked] = [people.has(path.viewing.participant), path === traced];
  fillMenus(study, view);
  byId("unknown").textContent = "";
  return load();
}

function takeStimulus(stimulus) {
  const { passed } = view, most = (items, name) => items.reduce((largest, item) => Math.max(largest, item[name]), 1);
  const paths = passed.viewings.filter((viewing) => viewing.stimulus === stimulus).map((viewing) => ({
    viewing, ...scanpathOf(study, viewing, passed.passes), ...lookOf(study, viewing.participant),
  }));
  const size = { width: most(stimulus.viewings, "width"), height: most(stimulus.viewings, "height") }, lengthMs = Math.ceil(most(paths, "lengthMs"));
  Object.assign(view, { stimulus, paths, pathsPassed: passed, size, lengthMs, timeMs: playedAt === null ? lengthMs : 0, fromMs: 0, hovered: null });
  byId("time").max = lengthMs;
  byId("passed").textContent = passWords(study, passed);
  fillPeople(study, paths, { choose, trace, hover });
}

async function load() {
  const turn = ++asked, { stimulus, traced } = view;
  const decoding = stimulus === view.pictured ? [view.picture, view.parts] : [pictureOf(stimulus), partsOf(study, stimulus)];
  const [picture, parts, samples] = await Promise.all([...decoding, samplesOf(traced?.viewing)]);
  if (turn !== asked) return; // A key that is held down has gone on since.
  if (picture !== view.picture) view.picture?.close();
  Object.assign(view, { picture, parts, samples, pictured: stimulus, loading: false });
  root.setAttribute("aria-busy", "false");
  byId("stage").ariaLabel = `Scanpaths on ${stageCaption(view)}`;
  fillTraced(study, traced);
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
  byId("zoom").textContent = `Zoom ${+view.zoom.toFixed(1)}×`;
  byId("trace").classList.toggle("sv-zoomed", view.zoom > 1);
  const words = nowWords(view);
  if (byId("now").textContent !== words) byId("now").textContent = words;
  if (playedAt === null) remember();
}

function choosePeople(names) {
  people = new Set(names);
  select();
}

function choose({ viewing }, chosen) {
  people[chosen ? "add" : "delete"](viewing.participant);
  select();
}

function trace({ viewing }) {
  people.add(viewing.participant);
  select(viewing.stimulus, viewing);
}

// To their viewing of this stimulus, or else to their first trial. One who is shown alone gives way.
function goToParticipant(participant) {
  const own = trialsOf(view.passed, participant);
  if (people.size === 1) people.clear();
  trace({ viewing: own.find((one) => one.stimulus === view.stimulus) ?? own[0] });
}

function hover(path) {
  view.hovered = view.chosen.includes(path) ? path : null;
  draw();
}

function stepTrial(step) {
  if (!view.traced) return;
  const now = view.traced.viewing, own = trialsOf(view.passed, now.participant), sampled = own.some((one) => one.samples);
  trace({ viewing: beside(own.filter((one) => one === now || one.samples || !sampled), now, step) });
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
  const now = performance.now(), timeMs = view.timeMs + (now - playedAt) * byId("speed").value;
  playedAt = now;
  timeMs < view.lengthMs ? (view.frame = requestAnimationFrame(advance)) : play(false);
  moveTo(timeMs);
}

function seek(timeMs) {
  play(false);
  moveTo(timeMs);
}

// Zoomed traces move only when the playhead leaves them, so that they hold still to be read.
function moveTo(timeMs) {
  view.timeMs = clamp(timeMs, 0, view.lengthMs);
  pan(playheadInSight() ? view.fromMs : view.timeMs - spanOf(view) / 4);
}

const playheadInSight = () => view.fromMs <= view.timeMs && view.timeMs <= view.fromMs + spanOf(view);

function pan(fromMs) {
  view.fromMs = clamp(fromMs, 0, view.lengthMs - spanOf(view));
  draw();
}

// The time `aboutMs` keeps its place.
function zoomBy(factor, aboutMs = playheadInSight() && view.timeMs < view.lengthMs ? view.timeMs : view.fromMs + spanOf(view) / 2) {
  const share = (aboutMs - view.fromMs) / spanOf(view);
  view.zoom = clamp(view.zoom * factor, 1, MOST_ZOOM);
  pan(aboutMs - share * spanOf(view));
}

function stepFixation(step) {
  const middles = (view.traced?.passing ?? []).map((one) => (one.start + one.end) / 2);
  const from = step > 0 && view.timeMs >= view.lengthMs ? -1 : view.timeMs;
  seek(step > 0 ? middles.find((ms) => ms > from + 0.1) ?? view.lengthMs : middles.findLast((ms) => ms < from - 0.1) ?? 0);
}
