/**
 * html.go and timeline.go say what the numbers are.
 * @typedef {object} TraceData
 * @property {string} title
 * @property {boolean} timed
 * @property {number} calls
 * @property {string[]} notes
 * @property {{name: string, where: string}[]} functions
 * @property {number[]} flame
 * @property {number} shortest
 * @property {{name: string, rows: number[][]}[]} threads
 */

/**
 * A box on a chart. Its function is -1 if it has no single one.
 * @typedef {{start: number, end: number, fn: number, calls: number, merged: boolean}} Box
 * @typedef {{heading?: string, boxes: Box[]}} Row boxes are in order, and do not overlap
 */

const data = /** @type {TraceData} */ (pageData());
const ROW = 18;
const names = data.functions.map((f) => clean(f.name));
const hues = names.map((name) => [...name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 9973, 7) * 137 % 360);
const tip = element("div", "tip");
/** @type {boolean[] | null} which functions the search matches */
let matches = null;

/** @param {number} n @param {string} noun */
function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds @param {number} [step] the least difference that must show */
function time(nanoseconds, step = nanoseconds / 1000) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(nanoseconds || 1) / 3)));
  const digits = Math.max(0, Math.min(3 * power, Math.ceil(3 * power - Math.log10(step || 1))));
  return `${(nanoseconds / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {Box[]} boxes @param {number} at @returns {number} the index of the first that ends after a point */
function firstAfter(boxes, at) {
  let low = 0, high = boxes.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (boxes[middle].end > at) high = middle; else low = middle + 1;
  }
  return low;
}

/** Rows of boxes that can be zoomed and panned. It draws at most one box to a pixel, however many there are. */
class Chart {
  /**
   * @param {string} title
   * @param {string} hint
   * @param {Row[]} rows
   * @param {(box: Box) => string} describe
   * @param {boolean} hasAxis
   */
  constructor(title, hint, rows, describe, hasAxis) {
    this.hint = hint;
    this.rows = rows;
    this.describe = describe;
    this.top = hasAxis ? ROW : 0;
    const filled = rows.filter((row) => row.boxes.length);
    this.first = filled.reduce((least, row) => Math.min(least, row.boxes[0].start), filled.length ? Infinity : 0);
    this.last = filled.reduce((most, row) => Math.max(most, row.boxes[row.boxes.length - 1].end), this.first + 1);
    this.from = this.first;
    this.to = this.last;
    this.canvas = element("canvas", "");
    this.canvas.tabIndex = 0;
    this.canvas.ariaLabel = title;
    this.spacer = element("div", "");
    this.scroller = element("div", "scroller", this.canvas, this.spacer);
    this.status = element("span", "status faint");
    const reset = element("button", "control reset", "Show all");
    reset.addEventListener("click", () => this.show(this.first, this.last));
    this.node = element("section", "panel chart", element("div", "bar", element("h2", "", title), this.status, reset), this.scroller);
    this.listen();
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const span = Math.min(Math.max(to - from, 1), this.last - this.first);
    this.from = Math.min(Math.max(from, this.first), this.last - span);
    this.to = this.from + span;
    this.draw();
  }

  /** @param {number} factor @param {number} about a share of the width */
  zoom(factor, about) {
    const span = this.to - this.from, at = this.from + about * span;
    this.show(at - about * span * factor, at + (1 - about) * span * factor);
  }

  /** @param {number} share of the width */
  pan(share) {
    const by = share * (this.to - this.from);
    this.show(this.from + by, this.to + by);
  }

  /** @param {MouseEvent} event @returns {Box | undefined} */
  boxAt(event) {
    if (event.offsetY < this.top) return undefined;
    const boxes = this.rows[Math.floor((event.offsetY + this.scroller.scrollTop - this.top) / ROW)]?.boxes ?? [];
    const pixel = (this.to - this.from) / this.canvas.clientWidth, at = this.from + event.offsetX * pixel;
    const box = boxes[firstAfter(boxes, at)];
    return box && box.start <= at + pixel ? box : undefined;
  }

  listen() {
    const canvas = this.canvas;
    let dragged = 0;
    canvas.addEventListener("pointerdown", (event) => {
      dragged = 0;
      this.explain(event); // A finger does not hover.
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons === 1) {
        dragged += Math.abs(event.movementX);
        this.pan(-event.movementX / canvas.clientWidth);
      }
      this.explain(event);
    });
    canvas.addEventListener("pointerleave", () => (tip.hidden = true));
    canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box && dragged < 4) this.show(box.start, box.end);
    });
    canvas.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(event.deltaY / 200), event.offsetX / canvas.clientWidth);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / canvas.clientWidth);
      else return;
      event.preventDefault();
    }, { passive: false });
    canvas.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey) return;
      if ("+=w".includes(event.key)) this.zoom(0.5, 0.5);
      if ("-s".includes(event.key)) this.zoom(2, 0.5);
      if (event.key === "ArrowLeft" || event.key === "a") this.pan(-0.2);
      if (event.key === "ArrowRight" || event.key === "d") this.pan(0.2);
      if (event.key === "Escape") this.show(this.first, this.last);
    });
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  /** @param {MouseEvent} event */
  explain(event) {
    const box = this.boxAt(event);
    tip.hidden = !box;
    if (!box) return;
    tip.replaceChildren(
      element("div", "mono", label(box)),
      element("div", "faint", data.functions[box.fn]?.where),
      element("div", "", this.describe(box)));
    const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 660))}px`;
    tip.style.top = `${below ? event.clientY + 16 : event.clientY - 8 - tip.offsetHeight}px`;
  }

  draw() {
    const { canvas, scroller } = this, height = scroller.clientHeight, width = scroller.clientWidth;
    canvas.style.height = `${height}px`;
    this.spacer.style.height = `${Math.max(0, this.top + this.rows.length * ROW - height)}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(this.node), ink = style.color;
    const dark = Number(/\d+/.exec(ink)?.[0]) > 128;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.getPropertyValue("--mono")}`;
    pen.textBaseline = "middle";
    for (let i = Math.floor(scroller.scrollTop / ROW); i < this.rows.length && i * ROW < scroller.scrollTop + height; i++) {
      const y = this.top + i * ROW - scroller.scrollTop, row = this.rows[i];
      pen.fillStyle = ink;
      if (row.heading) pen.fillText(row.heading, 12, y + ROW / 2 + 1);
      this.drawBoxes(pen, row.boxes, y, width, ink, dark);
    }
    if (this.top) this.drawAxis(pen, width, style);
    const zoom = (this.last - this.first) / (this.to - this.from);
    this.status.textContent = zoom > 1 ? `Zoomed ${zoom < 10 ? zoom.toFixed(1) : Math.round(zoom).toLocaleString("en")} times.` : this.hint;
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {Box[]} boxes @param {number} y
   * @param {number} width @param {string} ink @param {boolean} dark
   */
  drawBoxes(pen, boxes, y, width, ink, dark) {
    const scale = width / (this.to - this.from), letter = pen.measureText("m").width;
    for (let i = firstAfter(boxes, this.from); i < boxes.length && boxes[i].start < this.to;) {
      const box = boxes[i], left = Math.max((box.start - this.from) * scale, 0);
      const size = Math.max(Math.min((box.end - this.from) * scale, width) - left, 1);
      const next = size > 1 ? i + 1 : Math.max(i + 1, firstAfter(boxes, this.from + (left + 1) / scale));
      let shown = box; // Of those in one pixel, one that the search matches.
      for (let j = i; matches && j < next && !matches[shown.fn]; j++) shown = boxes[j];
      pen.fillStyle = colour(shown, dark);
      pen.fillRect(left, y, size > 3 ? size - 1 : size, ROW - 1);
      const room = Math.floor((size - 8) / letter), text = label(box);
      if (room >= 3) {
        pen.fillStyle = ink;
        pen.fillText(text.length > room ? text.slice(0, room - 1) + "…" : text, left + 4, y + ROW / 2);
      }
      i = next;
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width @param {CSSStyleDeclaration} style */
  drawAxis(pen, width, style) {
    const span = this.to - this.from, least = Math.max(span * 130 / width, 1), power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
    pen.fillStyle = style.backgroundColor;
    pen.fillRect(0, 0, width, ROW);
    pen.fillStyle = getComputedStyle(this.status).color;
    for (let n = 0, first = Math.ceil(this.from / step); n <= span / step; n++) {
      const at = (first + n) * step, x = Math.round((at - this.from) * width / span);
      pen.fillRect(x, 3, 1, ROW - 5);
      pen.fillText(time(at, step), x + 4, ROW / 2);
    }
  }
}

/** @param {Box} box */
function label(box) {
  if (box.merged) return box.fn < 0 ? count(box.calls, "short call") : `${names[box.fn]} ×${box.calls}`;
  return names[box.fn] ?? "all";
}

/** @param {Box} box @param {boolean} dark */
function colour(box, dark) {
  if (matches?.[box.fn]) return dark ? "#b0308f" : "#ff8fdc";
  const grey = matches || box.fn < 0;
  return `hsl(${grey ? 215 : hues[box.fn]} ${grey ? 10 : dark ? 38 : 62}% ${dark ? (box.merged ? 24 : 31) : box.merged ? 87 : 79}%)`;
}

/** Lays the tree out with each node's children in order of name. @returns {Row[]} */
function flameRows() {
  const flame = data.flame;
  /** @type {number[][]} */
  const children = Array.from({ length: flame.length / 4 }, () => []);
  for (let node = 1; node < children.length; node++) children[flame[4 * node]].push(node);
  const nameOf = (/** @type {number} */ node) => names[flame[4 * node + 1]];
  /** @type {Row[]} */
  const rows = [];
  for (let level = [{ node: 0, start: 0 }]; level.length;) {
    rows.push({ boxes: level.map(({ node, start }) =>
      ({ start, end: start + flame[4 * node + 3], fn: flame[4 * node + 1], calls: flame[4 * node + 2], merged: false })) });
    level = level.flatMap(({ node, start }) => children[node].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1)).map((child) => {
      start += flame[4 * child + 3];
      return { node: child, start: start - flame[4 * child + 3] };
    }));
  }
  rows[0].boxes[0].calls = data.calls;
  return rows;
}

/** @returns {Row[]} */
function timelineRows() {
  return data.threads.flatMap((thread) => [{ heading: clean(thread.name), boxes: [] }, ...thread.rows.map((numbers) => {
    const boxes = [];
    for (let i = 0, end = 0; i < numbers.length; i += 4) {
      const start = end + numbers[i];
      end = start + numbers[i + 1];
      boxes.push({ start, end, fn: numbers[i + 2], calls: numbers[i + 3] || 1, merged: numbers[i + 3] > 1 });
    }
    return { boxes };
  })]);
}

/** @param {number} width */
function share(width) {
  return `${(100 * width / (data.flame[3] || 1)).toFixed(1)}%`;
}

/** @param {Row[]} rows @returns {number} the width under the boxes that match, counted once under recursion */
function matchedWidth(rows) {
  let width = 0, covered = 0;
  for (const box of rows.flatMap((row) => row.boxes.filter((b) => matches?.[b.fn])).sort((a, b) => a.start - b.start)) {
    width += Math.max(0, box.end - Math.max(box.start, covered));
    covered = Math.max(covered, box.end);
  }
  return width;
}

const flameChart = new Chart("Flame graph", `Width is ${data.timed ? "time" : "calls"}. Click a box to zoom to it.`, flameRows(),
  (box) => `${count(box.calls, "call")}, ${data.timed ? time(box.end - box.start) + ", " : ""}${share(box.end - box.start)}`, false);
const charts = [flameChart];
flameChart.node.id = "flame";
if (data.timed) {
  const merging = data.shortest ? ` Calls under ${time(data.shortest)} are merged; export with a filter to see them.` : "";
  charts.push(new Chart("Timeline", "Ctrl-scroll or + and - to zoom, drag to pan." + merging, timelineRows(),
    (box) => `${time(box.end - box.start)}, from ${time(box.start, 1)}`, true));
  charts[1].node.id = "timeline";
}

const drawAll = () => charts.forEach((chart) => chart.draw());
const search = element("input", "control");
const found = element("span", "found faint");
Object.assign(search, { type: "search", placeholder: "Search functions", ariaLabel: "Search functions" });
search.addEventListener("input", () => {
  const wanted = search.value.toLowerCase();
  matches = wanted ? names.map((name) => name.toLowerCase().includes(wanted)) : null;
  found.textContent = matches ? `${count(matches.filter(Boolean).length, "function")}, ${share(matchedWidth(flameChart.rows))}` : "";
  drawAll();
});
const theme = themeButton();
theme.addEventListener("click", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);

const summary = count(data.calls, "call") + (data.timed ? ` in ${count(data.threads.length, "thread")}` : ", with no times");
tip.hidden = true;
document.body.append(
  element("header", "", element("div", "", element("h1", "", data.title), element("div", "summary faint", summary)),
    element("div", "tools", found, search, theme)),
  ...data.notes.map((note) => element("p", "note", note)),
  element("main", "", ...charts.map((chart) => chart.node)), tip);
drawAll();
