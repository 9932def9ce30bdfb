// The buttons and menus, and the start.

const stepStimulus = (step) => () => select(beside(view.passed.stimuli, view.stimulus, step));
const CLICKS = {
  previous: stepStimulus(-1),
  next: stepStimulus(1),
  all: () => choosePeople(study.participants),
  none: () => choosePeople([]),
  play: () => (playedAt === null ? play(true) : seek(view.timeMs)),
  back: () => stepFixation(-1),
  forward: () => stepFixation(1),
  earlier: () => stepTrial(-1),
  later: () => stepTrial(1),
  wider: () => zoomBy(0.5),
  closer: () => zoomBy(2),
  save: () => view.loading || savePicture(study, view, layers()),
};
const CHANGES = {
  category: (value) => select(view.passed.stimuli.find((stimulus) => stimulus.category === +value)),
  stimulus: (value) => select(study.stimuli[value]),
  participant: goToParticipant,
  trial: (value) => trace({ viewing: study.viewings[value] }),
  speed: draw,
  filter: () => reachedBy === "Tab" || takeFilter(),
  ...Object.fromEntries(Object.values(LAYERS).map((name) => [name, relayer])),
};

function takeFilter() {
  const variable = variables[byId("filter").value];
  byId("filter").value = "";
  if (variable) (view.filters.find((one) => one.variable === variable) ?? addFilter(newFilter(variable))).box.querySelector("input").focus();
}

for (const [name, action] of Object.entries(CLICKS)) byId(name).onclick = action;
for (const [name, action] of Object.entries(CHANGES)) byId(name).onchange = () => action(byId(name).value);
// Arrows on a closed menu choose each entry in turn, so from the keyboard it takes Enter or Tab.
byId("filter").onblur = takeFilter;
byId("filter").onkeyup = (event) => event.key === "Enter" && takeFilter();
byId("time").oninput = () => seek(+byId("time").value);
byId("fixations").ontoggle = () => fillTraced(study, view.traced);

fillFilterMenu(variables, study);
byId("parts").disabled = !study.stimuli.some((stimulus) => stimulus.contours);
byId("gaze").disabled = !study.viewings.some((viewing) => viewing.samples);
addEventListener("hashchange", followAddress);
await followAddress();
new ResizeObserver(draw).observe(byId("stage"));
