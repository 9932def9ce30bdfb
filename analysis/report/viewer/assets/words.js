// What the viewer says of the things it draws.

const whole = (value) => (isNaN(value) ? "–" : Math.round(value).toLocaleString("en"));
const counted = (count, thing) => `${whole(count)} ${thing}${count === 1 ? "" : "s"}`;
const shortName = (study, { name, category }) => {
  const prefix = `${study.names.category[category]}/`;
  return name.startsWith(prefix) ? name.slice(prefix.length) : name;
};

const viewingsWords = ({ chosen, stimulus: { viewings } }) =>
  `${chosen.length < viewings.length ? `${whole(chosen.length)} of ` : ""}${counted(viewings.length, "viewing")}`;

function stageCaption(view) {
  const { stimulus, size, picture } = view;
  return [stimulus.name, `${size.width}×${size.height} px`, viewingsWords(view), !picture && "no image here"].filter(Boolean).join(" · ");
}

// With as much as tells it from the same participant's other viewings of the stimulus.
function viewingName({ participant, regime, trial, showing, stimulus }) {
  const own = stimulus.viewings.filter((other) => other.participant === participant);
  const alike = own.filter((other) => other.regime === regime), trials = new Set(alike.map((other) => other.trial));
  const which = trial && trials.size === alike.length ? `trial ${trial}` : `showing ${showing}`;
  return [participant, alike.length < own.length && regime, alike.length > 1 && which].filter(Boolean).join(", ");
}

const countWords = ({ viewing, fixations, counted: kept }) =>
  viewing.excluded ? "excluded" : !fixations.length ? "no fixation" : `${kept.length}${kept.length < fixations.length ? ` of ${fixations.length}` : ""} fix.`;

function tracedName(study, { viewing }) {
  const { participant, regime, trial } = viewing;
  return [participant, study.names.regime.length > 1 && regime, trial && `trial ${trial}`].filter(Boolean).join(", ");
}

function trialName(study, viewing, manySessions) {
  const { trial, stimulus, showing, regime, session, excluded, scale, samples } = viewing;
  const facts = [trial, stimulus.name, manySessions && (study.names.regime.length > 1 ? regime : session), showing > 1 && `showing ${showing}`];
  return facts.filter(Boolean).join(" · ") + (excluded ? " (excluded)" : scale && !samples ? " (no samples)" : "");
}

// Each has `phase` and some of `response`, `correct`, `rt_ms` and `outcome`, from the variables whose names end so.
function responsesOf({ variables }, viewing) {
  const phases = new Map();
  for (const { name, perFixation, valueAt } of variables) {
    const [found, phase = "", kind] = /^(?:(.+?)_)?(response|correct|rt_ms|outcome)$/.exec(name.toLowerCase()) ?? [];
    if (found && !perFixation && valueAt(viewing.at)) phases.set(phase, { phase, ...phases.get(phase), [kind]: valueAt(viewing.at) });
  }
  return [...phases.values()];
}

const verdict = (correct, right, wrong) => (/^(1|true|yes)$/i.test(correct) ? right : /^(0|false|no)$/i.test(correct) ? wrong : "");

function responseWords({ phase, response, correct, rt_ms: rtMs, outcome }) {
  const facts = [
    response && `“${response}”`, outcome !== "answer" && outcome,
    correct && (verdict(correct, "correct", "wrong") || `correct = ${correct}`), rtMs && (isNaN(rtMs) ? rtMs : `${whole(+rtMs)} ms`),
  ];
  return `Response${phase && ` (${phase})`}: ${facts.filter(Boolean).join(", ")}.`;
}

const briefResponse = ({ response = "", correct }) => `${verdict(correct, "✓", "✗")} ${response}`.trim();

function filterWords({ variable, ticked, from, to }) {
  const range = from !== "" && to !== "" ? `${from} to ${to}` : from !== "" ? `from ${from}` : to !== "" && `up to ${to}`;
  return `${variable.name}: ${[range, ...[...ticked].map(levelName)].filter(Boolean).join(", ")}`;
}

function passWords(study, { viewings, stimuli, fixations }) {
  const excluded = viewings.filter((viewing) => viewing.excluded).length;
  const some = viewings.length < study.viewings.length ? `${whole(viewings.length)} of ` : "";
  return [
    some + counted(study.viewings.length, "viewing") + (excluded ? ` (${whole(excluded)} excluded)` : ""),
    `${whole(stimuli.length)} ${stimuli.length === 1 ? "stimulus" : "stimuli"}`, `${counted(fixations, "fixation")} used`,
  ].join(" · ");
}

function clockWords({ paths, timeMs, lengthMs }) {
  if (paths.some((path) => path.clock !== "order")) return `${whole(timeMs)} / ${whole(lengthMs)} ms`;
  const steps = Math.ceil(lengthMs / UNTIMED_MS);
  return `step ${Math.min(Math.floor(timeMs / UNTIMED_MS) + 1, steps)} / ${steps}`;
}

function nowWords({ traced, timeMs, lengthMs }) {
  if (!traced) return "";
  const { fixations, used, viewing } = traced;
  const now = timeMs < lengthMs && fixations.findLast((one) => one.start <= timeMs && timeMs <= one.end);
  if (!now) {
    const reasons = [...new Set(fixations.map((one) => one.excluded).filter((reason) => reason && reason !== viewing.excluded))].join("; ");
    const excluded = fixations.length - used.length;
    return `${counted(used.length, "fixation")} used${excluded ? `, ${whole(excluded)} excluded` : ""}${reasons && `: ${reasons}`}`;
  }
  return [
    now.excluded ? "Excluded fixation" : `Fixation ${now.number} of ${used.length}`,
    !isNaN(now.duration) && `${whole(now.duration)} ms`,
    `x ${whole(now.x * viewing.width)}, y ${whole(now.y * viewing.height)}`,
    now.part && `part: ${now.part}`,
    now.excluded && `reason: ${now.excluded}`,
    !now.passes && "hidden by a filter",
  ].filter(Boolean).join(" · ");
}

function thresholdWords({ detector, fixedDegS }, { threshold }) {
  if (detector === "other") return "The tracker or another program found these fixations, so no threshold is drawn.";
  if (detector === "earlier") return "Another release found these fixations, so its threshold cannot be drawn.";
  if (fixedDegS) return `The red line is the fixed threshold, ${fixedDegS}°/s.`;
  const known = threshold.filter(Boolean).sort(), ends = new Set([known[0], known.at(-1)].map(whole));
  return known.length ? `The red line is the threshold, which follows the noise: ${[...ends].join(" to ")}°/s in this trial.` : "";
}

function keyWords(study, { traced, samples, heat }, layers) {
  const words = ["Bands are fixations. Hatched bands and dotted, hollow marks are excluded."], scale = traced?.viewing.scale;
  if (traced?.fixations.some((one) => one.duration)) words.unshift("A mark's area is its fixation's duration.");
  if (samples) {
    const rate = `${whole(scale.rateHz)} Hz`;
    words.push("Black bars are lost tracking.", thresholdWords(scale, samples));
    const which = scale.stride > 1 ? `1 in ${scale.stride} samples of ${rate} is drawn, with the highest speed of the ${scale.stride},` : `Every sample is drawn (${rate}),`;
    words.push(`${which} to ${scale.stepDeg}°.`);
  } else if (scale) {
    words.push("This viewing's samples had no room in the file. The arrows beside Trial step through those that had.");
  }
  if (traced?.clock === "durations") words.push("Onsets are unknown, so fixations play back to back.");
  if (traced?.clock === "order") words.push("Times are unknown, so fixations play at an even pace.");
  if (layers.heat && heat) {
    const weighted = heat.timed ? "weighted by duration" : "each weighing 1";
    words.push(`The map is of ${counted(heat.fixations, "fixation")} over the whole of the chosen viewings, ${weighted}, with σ = ${study.sigmaDeg}°.`);
  }
  return words.join(" ");
}
