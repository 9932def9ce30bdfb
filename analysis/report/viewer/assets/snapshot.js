// The picture as a PNG for a talk: of one size whatever the window's, with a title, a key and even margins.

const SAVED = { sidePx: 720, ratio: 2.5, marginPx: 28, textPx: 16, rowPx: 28, columnPx: 280, mostNames: 42 };

function savePicture(study, view, layers) {
  element("a", { href: withMargins(drawSnapshot(study, { ...view, hovered: null }, layers)).toDataURL(), download: fileName(study, view, layers) }).click();
}

function drawSnapshot(study, view, layers) {
  const { sidePx, ratio, textPx, rowPx, columnPx } = SAVED;
  const sized = frameIn({ left: 0, top: 0, right: sidePx, bottom: sidePx }, view, layers), [wide, high] = sized.shown, right = wide + 2 * MARGIN;
  const when = view.timeMs < view.lengthMs && (layers.paths || layers.gaze) && `up to ${clockWords(view)}`;
  const lines = [[viewingsWords(view), when].filter(Boolean).join(", "), ...view.filters.filter(isSet).map(filterWords)];
  const columns = inColumns(keyGroups(sized, study, view, layers), sidePx), across = Math.max(wide, 480);
  const canvas = blankCanvas((sidePx + (columnPx + 90) * Math.max(columns.length, 1)) * ratio, (sidePx + 120 + rowPx * lines.length) * ratio);
  const pen = penOf(canvas, ratio), fitted = (text, size) => shortened(pen, text, across + columnPx, size);

  let y = (study.pilot ? markPilot(pen, study.pilot, MARGIN, 0, across, textPx) + 12 : 0) + 22;
  write(pen, fitted(view.stimulus.name, 24), MARGIN, y - 6, { colour: INK, bold: true, size: 24, room: across + columnPx });
  for (const text of lines) write(pen, fitted(text, textPx), MARGIN, (y += 23), { size: textPx });
  const top = y + 14;
  drawScene(pen, frameIn({ left: 0, top, right, bottom: top + high + 2 * MARGIN }, view, layers), view, layers);

  let left = right;
  for (const column of columns) {
    let widest = 0;
    for (const { text, symbol, middle } of column) {
      const short = shortened(pen, text, columnPx, textPx);
      widest = Math.max(widest, pen.measureText(short).width);
      symbol?.(pen, left + 40, top + MARGIN + middle);
      write(pen, short, left + 72, top + MARGIN + middle, { colour: INK, size: textPx, room: columnPx });
    }
    left += 72 + widest;
  }
  return canvas;
}

// The key as groups of rows. A row has a text, and may have a height and a `symbol` that draws around a point.
function keyGroups(frame, study, { chosen, traced, heat, samples, parts }, layers) {
  const gray = { shape: SHAPES[0], colour: "#57606a" }, mark = (look, radius, excluded) => (pen, x, y) => drawMark(pen, look, x, y, radius, excluded);
  const bar = (colour, width) => (pen, x, y) => fillBox(pen, colour, x - width / 2, y - 1.2, width, 2.4);
  const drawn = (path) => (layers.excluded ? path.passing : path.counted), paths = layers.paths ? chosen.filter((path) => drawn(path).length) : [];
  const named = paths.filter((path, nth) => nth < SAVED.mostNames || path === traced), fixations = paths.flatMap(drawn);
  const remark = (path) => (path.viewing.excluded ? " (excluded)" : path === traced ? " (numbered)" : "");
  // A scale bar is true only if all saw the stimulus at one size.
  const degreesPx = chosen.map(({ viewing }) => (frame.box[2] * viewing.pxPerDegree) / viewing.width);
  const oneScale = degreesPx[0] < 56 && degreesPx.every((px) => Math.abs(px / degreesPx[0] - 1) < 0.02);
  return [
    [
      ...named.map((path) => ({ text: viewingName(path.viewing) + remark(path), symbol: mark(path, 9, path.viewing.excluded) })),
      named.length < paths.length && { text: `and ${whole(paths.length - named.length)} more` },
    ],
    [
      ...[100, 250, 500].map((ms) => fixations.some((one) => one.duration) && { text: `${ms} ms`, symbol: mark(gray, frame.radius(ms)), height: 2 * frame.radius(ms) + 6 }),
      fixations.some((one) => one.excluded) && { text: "Excluded fixation", symbol: mark(gray, 9, true) },
    ],
    [
      layers.gaze && samples && { text: `Gaze samples of ${traced.viewing.participant}`, symbol: bar(GAZE_COLOUR, 28) },
      layers.parts && parts.length && { text: "Contour of a part", symbol: bar(PART_COLOUR, 28) },
      oneScale && { text: "1° of visual angle", symbol: bar(INK, degreesPx[0]) },
    ],
    layers.heat && heat ? [
      { text: `Map of ${counted(heat.fixations, "fixation")}, σ = ${study.sigmaDeg}°` },
      { text: "", symbol: (pen, x, y) => drawHeatKey(pen, heat, x + 62, y, SAVED.textPx) },
    ] : [],
  ].map((rows) => rows.filter(Boolean));
}

// Gives each row its `middle`. A group is split only if no column could hold it.
function inColumns(groups, mostPx) {
  const columns = [], heightOf = (row) => row.height ?? SAVED.rowPx;
  let y = Infinity;
  for (const rows of groups.filter((group) => group.length)) {
    y += 12;
    rows.forEach((row, nth) => {
      const needed = nth ? heightOf(row) : rows.reduce((sum, one) => sum + heightOf(one), 0);
      if (y + needed > mostPx) {
        columns.push([]);
        y = 0;
      }
      columns.at(-1).push({ ...row, middle: y + heightOf(row) / 2 });
      y += heightOf(row);
    });
  }
  return columns;
}

// All that is neither clear nor white, on white with the same margin all round.
function withMargins(drawn) {
  const { width, height } = drawn, { data } = drawn.getContext("2d").getImageData(0, 0, width, height), margin = SAVED.marginPx * SAVED.ratio;
  let left = width, top = height, right = 0, bottom = 0;
  for (let at = 0; at < width * height; at++) {
    if (!data[4 * at + 3] || (data[4 * at] & data[4 * at + 1] & data[4 * at + 2]) === 255) continue;
    left = Math.min(left, at % width);
    right = Math.max(right, at % width);
    bottom = Math.floor(at / width);
    top = Math.min(top, bottom);
  }
  const canvas = blankCanvas(right - left + 1 + 2 * margin, bottom - top + 1 + 2 * margin), pen = penOf(canvas, 1);
  fillBox(pen, "#fff", 0, 0, canvas.width, canvas.height);
  pen.drawImage(drawn, margin - left, margin - top);
  return canvas;
}

function fileName(study, view, layers) {
  const { stimulus, chosen, traced, filters, timeMs, lengthMs } = view, names = [...new Set(chosen.map((path) => path.viewing.participant))];
  const moving = layers.paths || layers.gaze, titles = { paths: "scanpaths", heat: "heat map", parts: "contours", gaze: "raw gaze", close: "close-up" };
  const parts = [
    study.pilot && "pilot", stimulus.name, moving && traced && tracedName(study, traced),
    names.length > 1 ? `${names.length} participants` : !moving && names[0], ...filters.filter(isSet).map(filterWords),
    ...Object.keys(titles).filter((name) => layers[name]).map((name) => titles[name]), moving && timeMs < lengthMs && `${Math.round(timeMs)} ms`,
  ];
  const letters = [...parts.filter(Boolean).map((part) => part.match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 60) ?? "").filter(Boolean).join("_")];
  while (new Blob(letters).size > 200) letters.pop(); // File systems allow 255 bytes.
  return `${letters.join("") || "picture"}.png`;
}
