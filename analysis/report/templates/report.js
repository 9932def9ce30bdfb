// What the page gains from a script. It can be read without one.
const all = (selector) => [...document.querySelectorAll(selector)];
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

// A file is stored once, under Files. Without scripts, a link to it leads there.
for (const link of all("a[data-file]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.getElementById(link.dataset.file).click();
  });
}

for (const drawing of all("figure .drawing > svg")) {
  const figure = drawing.closest("figure");
  const link = made("a", {href: `#${figure.id}`, download: `${figure.id}.svg`, textContent: "SVG"});
  link.addEventListener("click", () => {
    const svg = drawing.cloneNode(true);
    svg.setAttribute("stroke-linejoin", "round");
    link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], {type: "image/svg+xml"}));
  }, {once: true});
  figure.querySelector(".links").prepend(link);
}

// A cell's first number, as in "−1,204.5 (−1,300 to −1,100)". A dash has none, and "< 0.001" is below 0.001.
function numberIn(text) {
  const number = parseFloat(text.replaceAll(",", "").replace("−", "-").match(/-?\d+(\.\d+)?/)?.[0]);
  return text.startsWith("<") ? number / 2 : number;
}

function sortBy(header, rows) {
  const numeric = header.classList.contains("n");
  const turns = numeric ? ["descending", "ascending"] : ["ascending", "descending"];
  const order = turns[turns.indexOf(header.getAttribute("aria-sort")) + 1]; // The third click restores the order.
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  if (order) header.setAttribute("aria-sort", order);
  const sign = {ascending: 1, descending: -1}[order] ?? 0, {compare} = new Intl.Collator("en", {numeric: true});
  const keyed = rows.map((row) => [row, (numeric ? numberIn : String)(row.cells[header.cellIndex].textContent)]);
  const byNumber = (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0;
  if (order) keyed.sort(([, a], [, b]) => (numeric ? byNumber(a, b) : sign * compare(a, b)));
  header.closest("table").tBodies[0].append(...keyed.map(([row]) => row));
}

for (const table of all(".table .sortable")) {
  const rows = [...table.tBodies[0].rows];
  for (const header of table.tHead.rows[0].cells) {
    header.replaceChildren(made("button", {type: "button", textContent: header.textContent, title: "Sort"}));
    header.addEventListener("click", () => sortBy(header, rows));
  }
}

// Without scripts, a narrow screen has the hint to scroll on everything that may need it.
const sizes = new ResizeObserver((entries) => requestAnimationFrame(() => {
  for (const {target} of entries) target.parentElement.className = target.scrollWidth > target.clientWidth + 1 ? "cut" : "";
}));
for (const box of all("figure .scroll, .table .scroll")) sizes.observe(box);

const copy = document.getElementById("copy");
copy.hidden = false;
copy.addEventListener("click", async () => {
  const text = document.querySelector(".notes.methods");
  let copied = true;
  try {
    await navigator.clipboard.writeText([...text.children].map((paragraph) => paragraph.textContent).join("\n\n"));
  } catch {
    getSelection().selectAllChildren(text);
    copied = document.execCommand("copy");
  }
  copy.parentElement.querySelector("[role=status]").textContent = copied ? "Copied." : "It is selected: press Ctrl+C or ⌘C.";
});

// Print leaves what is folded to its file, except for these.
addEventListener("beforeprint", () => all("details.printed").forEach((fold) => { fold.open = true; }));
