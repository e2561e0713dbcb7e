// Steers a chart by mouse, fingers and keys, and shows the tooltip.

const tip = Object.assign(element("div", "tip"), { hidden: true });

// A tooltip is of the box that was under the mouse, which a key or a scroll may move.
for (const type of ["keydown", "wheel", "scroll", "hashchange"]) addEventListener(type, () => (tip.hidden = true), true);

/** @param {Box | undefined} box @param {MouseEvent} event */
function showTip(box, event) {
  tip.hidden = !box;
  if (!box) return;
  const site = siteOf(box);
  fill(tip, element("div", "mono", element("b", "", boxName(box)), boxValues(box)),
    element("div", "", boxFacts(box), ...marksOf(box).map(({ word }) => element("span", "mark " + word, word))),
    site && element("div", "faint", "called from ", ...siteWords(site)));
  tip.style.left = "0";
  const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${below ? event.clientY + 16 : event.clientY - 8 - tip.offsetHeight}px`;
}

/** @param {Chart} chart */
function steer(chart) {
  steerByPointers(chart);
  chart.canvas.addEventListener("wheel", (event) => {
    const pixels = event.deltaMode ? ROW : 1, { clientWidth } = chart.canvas;
    // A pinch on a touchpad comes as a wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) chart.zoom(Math.exp((pixels * event.deltaY) / 200), event.offsetX / clientWidth);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) chart.pan((pixels * event.deltaX) / clientWidth);
    else return;
    event.preventDefault();
  }, { passive: false });
  chart.canvas.addEventListener("keydown", (event) => {
    if (isTaken(event) || !(event.key.startsWith("Arrow") || event.key === "Enter")) return;
    event.preventDefault();
    const next = chart.selected ? neighbour(chart, chart.selected, event.key) : firstInView(chart);
    if (event.key === "Enter" && chart.selected) chart.zoomTo(chart.selected);
    else if (next) chart.goTo(next);
  });
}

/** One pointer drags, and two pinch. The browser itself scrolls for a finger that moves up or down. @param {Chart} chart */
function steerByPointers(chart) {
  const { canvas } = chart;
  /** @type {Map<number, {x: number, y: number}>} where each pointer that is down was last */
  const down = new Map();
  let travelled = 0;
  /** @param {PointerEvent} event */
  const boxUnder = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return chart.boxAt(event.clientX - left, event.clientY - top, event.pointerType === "touch" ? 10 : 3);
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    travelled = down.size ? Infinity : 0;
    down.set(event.pointerId, { x: event.clientX, y: event.clientY });
    if (event.pointerType === "mouse") canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const was = down.get(event.pointerId), now = { x: event.clientX, y: event.clientY };
    if (!was) return showTip(event.pointerType === "touch" ? undefined : boxUnder(event), event);
    travelled += Math.hypot(now.x - was.x, now.y - was.y);
    down.set(event.pointerId, now);
    tip.hidden = true;
    const other = Array.from(down.values()).find((place) => place !== now);
    if (other) {
      const apart = (/** @type {{x: number, y: number}} */ place) => Math.max(Math.hypot(place.x - other.x, place.y - other.y), 20);
      chart.zoom(apart(was) / apart(now), (other.x - canvas.getBoundingClientRect().left) / canvas.clientWidth);
    } else {
      if (event.pointerType === "mouse") chart.scroller.scrollTop += was.y - now.y;
      chart.pan((was.x - now.x) / canvas.clientWidth);
    }
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!down.delete(event.pointerId) || travelled > 6) return;
    const box = boxUnder(event);
    if (box && (!chart.isTimeline || box === chart.selected)) chart.zoomTo(box);
    chart.select(box);
    tip.hidden = true;
  });
  canvas.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
}

/** @param {Chart} chart @returns {Box | undefined} */
function firstInView(chart) {
  for (const line of chart.lines.slice(Math.ceil(chart.scroller.scrollTop / ROW))) {
    const box = "boxes" in line && line.boxes[firstReaching(line.boxes, chart.from)];
    if (box && box.start <= chart.to) return box;
  }
  return undefined;
}

/**
 * Left and right are along a box's row, up is its caller, and down its longest callee. Past those come the other threads.
 * @param {Chart} chart @param {Box} box @param {string} key
 * @returns {Box | undefined}
 */
function neighbour(chart, box, key) {
  const { boxes, lane } = box.row;
  if (key === "ArrowLeft" || key === "ArrowRight") return boxes[boxes.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
  const related = key === "ArrowUp" ? callerOf(box) : calleesOf(box).sort((a, b) => lengthOf(b) - lengthOf(a))[0];
  if (related || chart.only) return related;
  const others = key === "ArrowUp" ? chart.lanes.slice(0, lane.index).reverse() : chart.lanes.slice(lane.index + 1);
  const roots = others.find(({ rows }) => rows.length)?.rows[0].boxes ?? [];
  return roots[firstReaching(roots, box.start)] ?? roots.at(-1);
}

shortcut(["ArrowLeft", "ArrowRight"], "In a chart: the previous or next box");
shortcut(["ArrowUp", "ArrowDown"], "In a chart: the caller, or the longest callee");
shortcut(["Enter"], "Zoom to the selected box, or open a row of a list");
