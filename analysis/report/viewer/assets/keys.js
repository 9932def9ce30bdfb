// The keys, and whose they are: the viewer's, a control's or the page's.

const press = (name) => () => byId(name).click();
const stepSpeed = (step) => () => {
  byId("speed").selectedIndex = clamp(byId("speed").selectedIndex + step, 0, byId("speed").length - 1);
  draw();
};
const stepOrPan = (step) => (event) => (event.shiftKey ? pan(view.fromMs + (step * spanOf(view)) / 4) : stepFixation(step));
const stepTraced = (step) => () => view.traced && trace(beside(view.chosen, view.traced, step));

const LETTER_KEYS = {
  p: press("previous"), n: press("next"), k: press("play"), j: press("back"), l: press("forward"),
  t: (event) => stepTrial(event.shiftKey ? -1 : 1),
  o: () => choosePeople(people.size > 1 && view.traced ? [view.traced.viewing.participant] : study.participants),
  "<": stepSpeed(-1), ">": stepSpeed(1), "-": press("wider"), "+": press("closer"), "=": press("closer"), 0: () => zoomBy(0),
  ...Object.fromEntries(Object.entries(LAYERS).map(([key, name]) => [key, press(name)])),
};
// The page scrolls with these, and controls have their own use for them.
const SHARED_KEYS = {
  " ": press("play"), ArrowLeft: stepOrPan(-1), ArrowRight: stepOrPan(1), ArrowUp: stepTraced(-1), ArrowDown: stepTraced(1),
  Home: () => seek(0), End: () => seek(Infinity),
};
let reachedBy = ""; // A control that Tab reached keeps its keys. One that was clicked has done its job.

function inSight(canvas) {
  const { top, bottom, height } = canvas.getBoundingClientRect();
  return height > 0 && Math.min(bottom, innerHeight) - Math.max(top, 0) > Math.min(height, innerHeight) / 3;
}

function actionFor({ key, target, ctrlKey, metaKey, altKey, defaultPrevented }) {
  const typing = target.isContentEditable || target.matches("textarea, input:not([type=checkbox], [type=radio], [type=range])");
  const open = CSS.supports("selector(:open)") && target.matches("select:open");
  const inMenu = target.matches("select") && (open || reachedBy === "Tab" || !root.contains(target));
  if (ctrlKey || metaKey || altKey || defaultPrevented || typing || inMenu || ![byId("stage"), byId("trace")].some(inSight)) return null;
  const clicked = reachedBy === "pointer" && root.contains(target) && !target.closest("#sv details") && (key === " " || target !== byId("time"));
  return LETTER_KEYS[key.toLowerCase()] ?? ((clicked || target.matches("#sv canvas")) && SHARED_KEYS[key]);
}

addEventListener("pointerdown", () => (reachedBy = "pointer"));
addEventListener("keydown", (event) => {
  if (event.key === "Tab") reachedBy = "Tab";
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  // Some browsers let a menu or a button act on the key all the same, as long as it has the focus.
  if (event.target.matches("select") || (event.key === " " && !event.target.matches("canvas"))) focusStage();
  action(event);
});
