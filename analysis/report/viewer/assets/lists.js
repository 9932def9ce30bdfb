// The menus, the list of participants and the table of fixations. Names enter the page only as text nodes.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fill(parent, children) {
  const fragment = new DocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
}

// `entries` are pairs of a text and a value. A menu that has them already is left alone, as it may be open.
function fillMenu(name, entries, value) {
  const menu = byId(name), same = menu.length === entries.length && entries.every(([, own], nth) => menu.options[nth].value === `${own}`);
  if (!same) fill(menu, entries.map((entry) => new Option(...entry)));
  menu.value = value;
  menu.disabled = !entries.length;
}

function fillMenus(study, { passed, stimulus, traced }) {
  const categories = [...new Set(passed.stimuli.map((one) => one.category))], own = passed.stimuli.filter((one) => one.category === stimulus.category);
  fillMenu("category", categories.map((at) => [study.names.category[at], at]), stimulus.category);
  fillMenu("stimulus", own.map((one) => [shortName(study, one) + (study.pictured && !one.picture ? " (no image)" : ""), one.at]), stimulus.at);
  fillMenu("participant", passed.participants.map((name) => [name, name]), traced?.viewing.participant ?? "");
  const trials = trialsOf(passed, traced?.viewing.participant), manySessions = trials.some((one) => one.session !== trials[0].session);
  fillMenu("trial", trials.map((one) => [trialName(study, one, manySessions), one.at]), traced?.viewing.at ?? "");
}

function fillPeople(study, paths, { choose, trace, hover }) {
  const rows = paths.map((path) => {
    const name = viewingName(path.viewing), swatch = element("i", {}), responses = responsesOf(study, path.viewing);
    swatch.style.background = path.colour;
    swatch.style.clipPath = `polygon(${cornersOf(path.shape, 50, 50, 33).map(([x, y]) => `${x.toFixed(1)}% ${y.toFixed(1)}%`)})`;
    path.box = element("input", { type: "checkbox", onchange: () => choose(path, path.box.checked) });
    path.radio = element("input", { type: "radio", name: "sv-traced", ariaLabel: `Trace ${name}`, onchange: () => trace(path) });
    const title = [name, ...responses.map(responseWords), path.viewing.excluded].filter(Boolean).join("\n");
    const texts = [element("span", {}, name), element("em", {}, responses.map(briefResponse).join(" ")), element("small", {}, countWords(path))];
    return element(
      "div", { className: "sv-person", onpointerenter: () => hover(path), onpointerleave: () => hover(null) },
      element("label", { title }, path.box, swatch, ...texts), element("label", {}, path.radio),
    );
  });
  // The rows are about to go, and with them the focus that the keys need.
  if (byId("people").contains(document.activeElement)) focusStage();
  fill(byId("people"), rows);
}

function fillTraced(study, path) {
  byId("traced").textContent = path ? tracedName(study, path) : "";
  byId("reason").textContent = path?.viewing.excluded ? `Excluded: ${path.viewing.excluded}`.replace(": excluded ", " ") : "";
  byId("responses").textContent = path ? responsesOf(study, path.viewing).map(responseWords).join(" ") : "";
  const unfolded = byId("fixations").open && path;
  fill(byId("values"), (unfolded ? study.variables : []).filter((one) => !one.perFixation).map(({ name, valueAt }) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, levelName(valueAt(path.viewing.at))))));
  fill(byId("rows"), (unfolded ? path.passing : []).map((one) => {
    const numbers = [one.number, one.onset, one.duration, one.x * path.viewing.width, one.y * path.viewing.height];
    return element("tr", {}, ...[...numbers.map(whole), one.part, one.excluded].map((text) => element("td", {}, text)));
  }));
}
