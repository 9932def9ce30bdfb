// What the viewer says of the things it draws.

const whole = (value) => (isNaN(value) ? "–" : Math.round(value).toLocaleString("en"));
const counted = (count, thing) => `${whole(count)} ${thing}${count === 1 ? "" : "s"}`;
const shortName = (study, { name, category }) => {
  const prefix = `${study.names.category[category]}/`;
  return name.startsWith(prefix) ? name.slice(prefix.length) : name;
};

function stageCaption({ stimulus, size, picture, chosen, paths }) {
  const viewings = `${chosen.length < paths.length ? `${whole(chosen.length)} of ` : ""}${counted(paths.length, "viewing")}`;
  return [stimulus.name, `${size.width}×${size.height} px`, viewings, !picture && "no image here"].filter(Boolean).join(" · ");
}

// With as much as tells it from the same participant's other viewings of the stimulus.
function viewingName({ participant, regime, trial, showing, stimulus }) {
  const own = stimulus.viewings.filter((other) => other.participant === participant);
  const alike = own.filter((other) => other.regime === regime), trials = new Set(alike.map((other) => other.trial));
  const which = trial && trials.size === alike.length ? `trial ${trial}` : `showing ${showing}`;
  return [participant, alike.length < own.length && regime, alike.length > 1 && which].filter(Boolean).join(", ");
}

const countWords = ({ fixations, counted: kept }) =>
  !fixations.length ? "no fixation" : !kept.length ? "excluded" : `${kept.length}${kept.length < fixations.length ? ` of ${fixations.length}` : ""} fix.`;

function tracedName(study, { viewing }) {
  const { participant, regime, trial } = viewing;
  return [participant, study.names.regime.length > 1 && regime, trial && `trial ${trial}`].filter(Boolean).join(", ");
}

function clockWords({ paths, timeMs, lengthMs }) {
  if (paths.some((path) => path.clock !== "order")) return `${whole(timeMs)} / ${whole(lengthMs)} ms`;
  const steps = Math.ceil(lengthMs / UNTIMED_MS);
  return `step ${Math.min(Math.floor(timeMs / UNTIMED_MS) + 1, steps)} / ${steps}`;
}

function nowWords({ traced, timeMs, lengthMs }) {
  if (!traced) return "";
  const { fixations, viewing } = traced;
  const now = timeMs < lengthMs && fixations.findLast((one) => one.start <= timeMs && timeMs <= one.end);
  if (!now) {
    const reasons = [...new Set(fixations.map((one) => one.excluded).filter(Boolean))].join("; ");
    return counted(fixations.length, "fixation") + (reasons && `, ${fixations.length - traced.counted.length} excluded: ${reasons}`);
  }
  return [
    `fixation ${now.number} of ${fixations.length}`,
    !isNaN(now.duration) && `${whole(now.duration)} ms`,
    `x ${whole(now.x * viewing.width)}, y ${whole(now.y * viewing.height)}`,
    now.part && `part: ${now.part}`,
    now.excluded && `excluded: ${now.excluded}`,
  ].filter(Boolean).join(" · ");
}

function keyWords(study, { traced, samples, heat }, layers) {
  const words = ["Bands are fixations. Hatched bands and dotted, hollow marks are excluded."], scale = traced?.viewing.scale;
  if (samples) {
    const rate = `${whole(scale.rateHz)} Hz`;
    words.push("Black bars are lost tracking.");
    if (scale.byTracker) words.push("The tracker found these fixations; the speed is sketchgaze's.");
    if (scale.threshold) words.push(`The dashed line is the ${scale.adaptive ? "median of the adaptive " : ""}threshold, ${scale.threshold.toFixed(1)}°/s.`);
    const which = scale.stride > 1 ? `1 in ${scale.stride} samples of ${rate} is drawn, with the highest speed of the ${scale.stride},` : `Every sample is drawn (${rate}),`;
    words.push(`${which} to ${scale.stepDeg}°.`);
  } else if (scale) {
    words.push("This viewing's samples had no room in the file. “Their trials” steps through those that had.");
  }
  if (traced?.clock === "durations") words.push("Onsets are unknown, so fixations play back to back.");
  if (traced?.clock === "order") words.push("Times are unknown, so fixations play at an even pace.");
  if (layers.heat && heat) {
    const weighted = heat.timed ? "weighted by duration" : "each weighing 1";
    words.push(`The map is of ${counted(heat.fixations, "fixation")} over the whole of the chosen viewings, ${weighted}, with σ = ${study.sigmaDeg}°.`);
  }
  return words.join(" ");
}
