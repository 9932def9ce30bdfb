// The controls of the filters: the menu that adds one, and a box for each.

const MOST_TICKS = 60; // A search finds the other levels.

function fillFilterMenu(variables, { unfit, personal }) {
  const options = (perFixation) => variables.flatMap((one, at) => (one.perFixation === perFixation ? [new Option(one.name, at)] : []));
  const absent = (names) => names.map((name) => new Option(name));
  const groups = [["Viewings", options(false)], ["Fixations", options(true)], ["No room in this file", absent(unfit)], ["May identify someone", absent(personal)]];
  fill(byId("filter"), [
    new Option("Add…", ""),
    ...groups.flatMap(([label, own], nth) => (own.length ? [element("optgroup", { label, disabled: nth >= 2 }, ...own)] : [])),
  ]);
}

function filterBox(filter, { changed, remove }) {
  const { name, numeric, levels } = filter.variable, many = levels.length > FEW_LEVELS, ticks = element("div", {}), fields = [];
  const ranged = numeric && (many || filter.from !== "" || filter.to !== "");
  // Beside a range, only what is no number needs a tick.
  const offered = levels.filter((level) => !ranged || level === "" || isNaN(level) || filter.ticked.has(level));
  offered.sort((a, b) => (a === "") - (b === "") || (numeric ? a - b : naturally(a, b)));
  const tick = (level) => {
    const onchange = ({ target }) => {
      filter.ticked[target.checked ? "add" : "delete"](level);
      changed();
    };
    return element("label", {}, element("input", { type: "checkbox", checked: filter.ticked.has(level), onchange }), levelName(level));
  };
  const list = (sought) => {
    const found = offered.filter((level) => !filter.ticked.has(level) && levelName(level).toLowerCase().includes(sought.toLowerCase()));
    const shown = offered.length > FEW_LEVELS ? [...filter.ticked, ...found.slice(0, MOST_TICKS)] : offered;
    fill(ticks, [...shown.map(tick), ...(found.length > MOST_TICKS ? [`and ${whole(found.length - MOST_TICKS)} more`] : [])]);
  };
  for (const end of ranged ? ["from", "to"] : []) {
    const onchange = ({ target }) => {
      filter[end] = target.value;
      changed();
    };
    const numbers = levels.filter((level) => level !== "" && !isNaN(level)).map(Number);
    const placeholder = numbers.length ? +numbers.reduce((a, b) => Math[end === "from" ? "min" : "max"](a, b)).toFixed(2) : "";
    fields.push(element("label", {}, end, element("input", { type: "number", step: "any", value: filter[end], placeholder, onchange })));
  }
  if (many && !ranged) {
    fields.push(element("input", { type: "search", placeholder: `Find in ${whole(levels.length)}`, ariaLabel: `Find in ${name}`, oninput: ({ target }) => list(target.value) }));
  }
  list("");
  return element(
    "div", { className: "sv-filter", role: "group", ariaLabel: `Filter by ${name}` },
    element("b", {}, name), element("div", {}, ...fields, ticks),
    element("button", { type: "button", ariaLabel: `Remove the filter by ${name}`, title: "Remove this filter", onclick: remove }, "×"),
  );
}
