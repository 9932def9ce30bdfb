// Which viewings and fixations pass the filters.
// A filter is { variable, ticked, from, to }. A value passes if it is ticked or in the range, or if nothing is asked.

const FEW_LEVELS = 12; // Numbers with more are filtered by a range, and texts with more get a search box.
const levelName = (level) => (level === "" ? "(blank)" : level);
const isSet = ({ ticked, from, to }) => ticked.size > 0 || from !== "" || to !== "";
const newFilter = (variable) => ({ variable, ticked: new Set(), from: "", to: "" });

// The study's own variables and those that every study has, without any that has only one value.
function filterable({ names, viewings, fixations, variables }) {
  const derived = (name, perFixation, numeric, valueAt) => {
    const levels = new Set();
    for (let at = 0; at < (perFixation ? fixations.x : viewings).length; at++) levels.add(valueAt(at));
    return { name, perFixation, numeric, levels: [...levels].map(String), valueAt };
  };
  const measure = (name, values, unit) => derived(name, true, true, (at) => (isNaN(values[at]) ? "" : values[at] / unit));
  return [
    ...variables,
    derived("participant", false, false, (at) => viewings[at].participant),
    derived("category", false, false, (at) => names.category[viewings[at].stimulus.category]),
    derived("trial", false, true, (at) => viewings[at].trial),
    derived("showing", false, true, (at) => viewings[at].showing),
    derived("excluded", false, false, (at) => viewings[at].excluded),
    measure("fixation_index", fixations.number, 1), measure("onset_ms", fixations.onset, 10), measure("duration_ms", fixations.duration, 10),
    derived("part", true, false, (at) => names.part[fixations.part[at]]),
  ].filter((variable) => variable.levels.length > 1);
}

function accepts({ variable, ticked, from, to }, at) {
  const value = variable.valueAt(at), ranged = (from !== "" || to !== "") && value !== "";
  return ticked.has(`${value}`) || (ranged && (from === "" || +value >= +from) && (to === "" || +value <= +to));
}

// Under a filter of fixations, a viewing passes only if one of its fixations does.
function applyFilters(study, filters) {
  const [ofViewings, ofFixations] = [false, true].map((kind) => filters.filter((one) => isSet(one) && one.variable.perFixation === kind));
  const passes = (at) => ofFixations.every((filter) => accepts(filter, at));
  let fixations = 0;
  const viewings = study.viewings.filter((viewing) => {
    if (!ofViewings.every((filter) => accepts(filter, viewing.at))) return false;
    let found = !ofFixations.length;
    for (let at = viewing.first; at < viewing.first + viewing.count; at++) {
      if (!passes(at)) continue;
      found = true;
      if (!isNaN(study.fixations.number[at])) fixations++;
    }
    return found;
  });
  const distinct = (name) => [...new Set(viewings.map((viewing) => viewing[name]))];
  return { viewings, fixations, passes, stimuli: distinct("stimulus"), participants: distinct("participant").sort(naturally) };
}

// In the order in which they were shown.
const trialsOf = (passed, participant) =>
  passed.viewings.filter((one) => one.participant === participant).sort((a, b) => naturally(a.session, b.session) || a.trial - b.trial);
