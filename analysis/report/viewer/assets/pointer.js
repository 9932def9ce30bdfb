// The mouse and the finger on the picture and on the traces.

const DRAG_PX = 4; // A shorter move is a click.
let drag = null;

byId("stage").onpointermove = (event) => (event.target.style.cursor = markUnder(view.marks, event) ? "pointer" : "");
byId("stage").onclick = (event) => {
  const mark = markUnder(view.marks, event);
  if (!mark) return;
  trace(mark.path);
  seek((mark.fixation.start + mark.fixation.end) / 2);
};

// Dragging pans zoomed traces, and scrubs whole ones. A click moves the playhead.
byId("trace").onpointerdown = (event) => {
  if (event.button) return;
  event.target.setPointerCapture(event.pointerId);
  drag = { x: event.clientX, fromMs: view.fromMs, moved: false };
};
byId("trace").onpointermove = (event) => {
  if (!drag || !(drag.moved ||= Math.abs(event.clientX - drag.x) >= DRAG_PX)) return;
  play(false);
  view.zoom > 1 ? pan(drag.fromMs - (event.clientX - drag.x) * msPerPx(view)) : seek(timeUnder(view, event.offsetX));
};
byId("trace").onpointerup = byId("trace").onpointercancel = (event) => {
  if (drag && !drag.moved && event.type === "pointerup") seek(timeUnder(view, event.offsetX));
  drag = null;
};

// The plain wheel zooms only traces that were clicked, so that the page scrolls past them. A pinch comes with Ctrl.
byId("trace").addEventListener("wheel", (event) => {
  const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
  const sideways = event.shiftKey || Math.abs(across) > Math.abs(down);
  const zooms = event.ctrlKey || event.metaKey || (document.activeElement === event.target && (down < 0 || view.zoom > 1));
  if (sideways ? view.zoom === 1 : !zooms) return;
  event.preventDefault();
  if (sideways) pan(view.fromMs + (across || down) * msPerPx(view));
  else zoomBy(2 ** (-clamp(event.ctrlKey ? 4 * down : down, -100, 100) / 200), timeUnder(view, event.offsetX));
}, { passive: false });
