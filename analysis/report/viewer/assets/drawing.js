// What the picture and the traces both draw with.

const theme = getComputedStyle(byId("stage"));
const [INK, MUTED, LINE, PANEL, WARN, WARN_PAPER] = ["ink", "muted", "line", "panel", "warn", "warn-paper"].map((name) => theme.getPropertyValue(`--${name}`));
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const blankCanvas = (width, height) => Object.assign(document.createElement("canvas"), { width, height });

// The pen of a cleared canvas, with `ratio` pixels for each that it draws.
function penOf(canvas, ratio) {
  const pen = canvas.getContext("2d");
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  pen.clearRect(0, 0, canvas.width, canvas.height);
  return Object.assign(pen, { lineJoin: "round", lineCap: "round", textBaseline: "middle", imageSmoothingQuality: "high" });
}

// A canvas of the page, to draw on in CSS pixels.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas, ratio = Math.max(2, Math.ceil(devicePixelRatio));
  if (canvas.width !== width * ratio || canvas.height !== height * ratio) Object.assign(canvas, { width: width * ratio, height: height * ratio });
  return { pen: penOf(canvas, ratio), width, height };
}

function clipped(pen, { left, top, right, bottom }, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left, bottom - top);
  pen.clip();
  draw();
  pen.restore();
}

function fillBox(pen, colour, left, top, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(left, top, width, height);
}

function stroke(pen, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}

function polyline(pen, points) {
  for (const [nth, [x, y]] of points.entries()) nth ? pen.lineTo(x, y) : pen.moveTo(x, y);
}

function line(pen, points, colour, width = 1, dashes = []) {
  pen.beginPath();
  polyline(pen, points);
  stroke(pen, colour, width, dashes);
}

const font = (bold, size = 11) => `${bold ? 600 : 400} ${size}px ${theme.fontFamily}`;

function shortened(pen, text, room, size) {
  pen.font = font(false, size);
  const share = room / pen.measureText(text).width, letters = [...text];
  return share >= 1 ? text : `${letters.slice(0, Math.max(0, letters.length * share - 3)).join("")}…`;
}

function write(pen, text, x, y, { colour = MUTED, align = "left", bold = false, halo = false, size, room = 1e4 } = {}) {
  Object.assign(pen, { font: font(bold, size), textAlign: align, fillStyle: colour });
  if (halo) Object.assign(pen, { strokeStyle: "#fff", lineWidth: 3 }).strokeText(text, x, y, room);
  pen.fillText(text, x, y, room);
}

// The samples from `fromMs` to `toMs` as a path, broken where tracking was lost or samples are missing.
function samplePath(pen, { time, speed, gapMs }, fromMs, toMs, xOf, yOf) {
  pen.beginPath();
  let lastMs = -Infinity;
  for (let at = 0; at < time.length && time[at] <= toMs; at++) {
    if (time[at] < fromMs) continue;
    const lost = isNaN(speed[at]);
    if (!lost) {
      if (time[at] - lastMs > gapMs) pen.moveTo(xOf(at) - 0.01, yOf(at)); // So that a lone sample is a dot.
      pen.lineTo(xOf(at), yOf(at));
    }
    lastMs = lost ? -Infinity : time[at];
  }
}

// Returns the height that it took.
function markPilot(pen, text, left, top, width, size = 11) {
  if (!text) return 0;
  fillBox(pen, WARN_PAPER, left, top, width, 1.7 * size);
  write(pen, text, left + width / 2, top + 0.9 * size, { colour: WARN, align: "center", bold: true, size, room: width - 8 });
  return 1.7 * size;
}
