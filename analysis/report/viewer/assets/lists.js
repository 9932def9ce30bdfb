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

function fillMenus(study, offered, stimulus) {
  const categories = [...new Set(offered.map((one) => one.category))], own = offered.filter((one) => one.category === stimulus.category);
  for (const [menu, entries, value] of [
    [byId("category"), categories.map((at) => [study.names.category[at], at]), stimulus.category],
    [byId("stimulus"), own.map((one) => [shortName(study, one) + (study.pictured && !one.picture ? " (no image)" : ""), one.at]), stimulus.at],
  ]) {
    const same = menu.length === entries.length && entries.every(([, at], nth) => +menu.options[nth].value === at);
    if (!same) fill(menu, entries.map((entry) => new Option(...entry)));
    menu.value = value;
  }
}

function fillPeople(paths, { choose, trace, hover }) {
  const rows = paths.map((path) => {
    const name = viewingName(path.viewing), swatch = element("i", { className: `sv-${path.shape}` });
    swatch.style.color = path.colour;
    path.box = element("input", { type: "checkbox", onchange: () => choose(path, path.box.checked) });
    path.radio = element("input", { type: "radio", name: "sv-traced", ariaLabel: `Trace ${name}`, onchange: () => trace(path) });
    return element(
      "div", { className: "sv-person", onmouseenter: () => hover(path), onmouseleave: () => hover(null) },
      element("label", { title: name }, path.box, swatch, element("span", {}, name), element("small", {}, countWords(path))),
      element("label", {}, path.radio),
    );
  });
  // The rows are about to go, and with them the focus that the keys need.
  if (byId("people").contains(document.activeElement)) byId("stage").focus({ preventScroll: true });
  fill(byId("people"), rows);
}

function fillFixations(path) {
  const rows = (byId("fixations").open && path ? path.fixations : []).map((one) => {
    const numbers = [one.number, one.onset, one.duration, one.x * path.viewing.width, one.y * path.viewing.height];
    return element("tr", {}, ...[...numbers.map(whole), one.part, one.excluded].map((text) => element("td", {}, text)));
  });
  fill(byId("rows"), rows);
}
