// The view in the page's address, as #viewer?stimulus=…. The report's other links, such as #methods, are left alone.

const SECTION = "#viewer", WRITE_EVERY_MS = 350; // Safari refuses more than 100 changes of the address in 30 s.
let remembered = null, writtenAt = 0, writing;

// What is as at the start is left out.
function addressOf() {
  const query = new URLSearchParams({ stimulus: view.stimulus.name }), add = (name, value, needed = true) => needed && query.append(name, value);
  if (view.traced) {
    const { participant, trial, regime, showing } = view.traced.viewing;
    const several = view.stimulus.viewings.filter((one) => one.participant === participant).length > 1;
    add("participant", participant);
    add("trial", trial, trial > 0);
    add("regime", regime, several);
    add("showing", showing, several);
  }
  const hidden = study.participants.filter((name) => !people.has(name)), fewShown = people.size > 0 && people.size < hidden.length;
  for (const name of fewShown ? people : hidden) add(fewShown ? "only" : "hide", name);
  const on = (state) => Object.values(LAYERS).filter((name) => byId(name)[state]).join(" ");
  add("layers", on("checked"), on("checked") !== on("defaultChecked"));
  for (const filter of view.filters) {
    for (const level of filter.ticked) add(`is.${filter.variable.name}`, level);
    for (const end of ["from", "to"]) add(`${end}.${filter.variable.name}`, filter[end], filter[end] !== "");
  }
  add("time", +view.timeMs.toFixed(1), view.timeMs < view.lengthMs);
  add("zoom", +view.zoom.toFixed(3), view.zoom > 1);
  add("start", +view.fromMs.toFixed(1), view.zoom > 1);
  add("speed", byId("speed").value, byId("speed").value !== "1");
  return `${SECTION}?${query}`.replaceAll("%2F", "/");
}

// Only a change is written, so that a reader of another section keeps its address. It adds nothing to the history.
function remember() {
  const address = addressOf(), changed = remembered !== null && address !== remembered;
  remembered = address;
  if (!changed) return;
  const write = () => {
    writtenAt = Date.now();
    history.replaceState(history.state, "", address);
  };
  clearTimeout(writing);
  const waitMs = writtenAt + WRITE_EVERY_MS - Date.now();
  waitMs > 0 ? (writing = setTimeout(write, Math.min(waitMs, WRITE_EVERY_MS))) : write();
}

// Returns what the address names that the report does not have.
function restoreFilters(query) {
  const known = new Set();
  view.filters = [];
  fill(byId("filters"), []);
  for (const variable of variables) {
    const [is, from, to] = ["is", "from", "to"].map((kind) => `${kind}.${variable.name}`);
    const end = (name) => (variable.numeric && isFinite(query.get(name) || NaN) ? query.get(name) : "");
    const filter = { variable, ticked: new Set(query.getAll(is).filter((level) => variable.levels.includes(level))), from: end(from), to: end(to) };
    for (const pair of [...[...filter.ticked].map((level) => [is, level]), [from, filter.from], [to, filter.to]]) known.add(pair.join("="));
    if (isSet(filter) || (["regime", "condition"].includes(variable.name) && variable.levels.length <= FEW_LEVELS)) addFilter(filter);
  }
  view.passed = applyFilters(study, view.filters);
  return [...query].map((pair) => pair.join("=")).filter((pair) => /^(is|from|to)\./.test(pair) && !known.has(pair));
}

function restore(query) {
  const unknown = restoreFilters(query), number = (name, otherwise) => (isFinite(query.get(name) || NaN) ? +query.get(name) : otherwise);
  const only = query.getAll("only"), hidden = query.getAll("hide"), on = query.get("layers")?.split(" ");
  unknown.push(...only.filter((name) => !study.participants.includes(name)).map((name) => `only=${name}`));
  people = new Set(study.participants.filter((name) => (!only.length || only.includes(name)) && !hidden.includes(name)));
  for (const name of Object.values(LAYERS)) byId(name).checked = !byId(name).disabled && (on?.includes(name) ?? byId(name).defaultChecked);
  byId("speed").value = [...byId("speed").options].find((option) => option.value === query.get("speed"))?.value ?? 1;

  // Each name narrows the viewings, unless none of them has it.
  let found = view.passed.viewings;
  for (const name of ["stimulus", "participant", "regime", "showing", "trial"].filter((one) => query.has(one))) {
    const narrowed = found.filter((one) => `${name === "stimulus" ? one.stimulus.name : one[name]}` === query.get(name));
    if (narrowed.length) found = narrowed;
    else if (found.length) unknown.push(`${name}=${query.get(name)}`);
  }
  const viewing = query.has("participant") ? found[0] : null;
  remembered = null;
  const loaded = select(found[0]?.stimulus ?? study.stimuli.find((one) => one.name === query.get("stimulus")) ?? study.stimuli[0], viewing);
  view.zoom = clamp(number("zoom", 1), 1, MOST_ZOOM);
  view.timeMs = clamp(number("time", Infinity), 0, view.lengthMs);
  pan(number("start", 0));
  byId("unknown").textContent = unknown.length ? `Nothing here matches this part of the address: ${unknown.join(", ")}.` : "";
  return loaded;
}

// On opening the page, and after each link or step through the history.
async function followAddress() {
  const [section, query] = location.hash.split(/\?(.*)/s), here = section === SECTION;
  clearTimeout(writing);
  play(false);
  if (!view.stimulus || (here && query)) await restore(new URLSearchParams(here ? query : ""));
  remembered = addressOf();
  if (!here) return;
  if (!query) history.replaceState(history.state, "", remembered);
  root.scrollIntoView({ behavior: "instant" });
  focusStage();
}
