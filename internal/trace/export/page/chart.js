// A chart is lanes of boxes, of which some stretch is in view and one box may be selected. paint.js draws it, and input.js steers it.

const ROW = 18;

/** How many threads can be chosen from the menu, which a browser is slow to lay out. */
const MOST_CHOICES = 1000;

/**
 * @typedef {object} ChartListener
 * @property {(chart: Chart) => void} moved its stretch, lanes or selection have changed
 * @property {(box: Box | undefined) => void} selected
 */

class Chart {
  /**
   * @param {string} id
   * @param {string} title
   * @param {Lane[]} lanes
   * @param {ChartListener} listener
   */
  constructor(id, title, lanes, listener) {
    this.id = id;
    this.lanes = lanes;
    this.listener = listener;
    this.isTimeline = id === "timeline";
    /** How much of the canvas the axis takes. */
    this.top = this.isTimeline ? ROW : 0;
    const roots = lanes.flatMap((lane) => lane.rows.slice(0, 1));
    this.first = roots.reduce((least, row) => Math.min(least, row.boxes[0].start), roots.length ? Infinity : 0);
    this.last = roots.reduce((most, row) => Math.max(most, row.boxes[row.boxes.length - 1].end), this.first + 1);
    this.from = this.first;
    this.to = this.last;
    /** @type {Box | undefined} */
    this.selected = undefined;
    /** @type {Map<Row, Box[]> | undefined} the boxes that stand out, if any do */
    this.highlighted = undefined;
    /** @type {Lane | undefined} the only lane that is shown, if one is */
    this.only = undefined;
    /** @type {(Row | Lane)[]} what is drawn from the top down: a thread's heading, and then its rows */
    this.lines = [];

    this.canvas = Object.assign(element("canvas", ""), { tabIndex: 0, role: "application", ariaLabel: `${title}. The arrow keys select a box.` });
    this.spacer = element("div", "");
    this.scroller = element("div", "scroller", this.canvas, this.spacer);
    this.status = element("span", "status faint");
    this.threads = element("select", "control", ...["All " + plural(lanes.length, "thread"), ...lanes.slice(0, MOST_CHOICES).map(({ thread }) => (thread ? threadName(thread) : ""))].map((text) => element("option", "", text)));
    Object.assign(this.threads, { ariaLabel: "Threads", hidden: lanes.length < 2 });
    this.threads.addEventListener("change", () => this.showOnly(lanes[this.threads.selectedIndex - 1]));
    this.element = element("section", "panel chart",
      element("div", "title-bar", element("h2", "", title), this.status, this.threads,
        Object.assign(signButton("−", "Zoom out", () => this.zoom(2)), { name: "out" }),
        Object.assign(signButton("+", "Zoom in", () => this.zoom(0.5)), { name: "in" }),
        Object.assign(button("control", () => this.showAll(), "All"), { name: "all", title: "Show all" })),
      this.scroller);
    this.element.id = id;
    this.arrange();
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    onThemeChange(() => this.draw());
    steer(this);
  }

  arrange() {
    const lanes = this.only ? [this.only] : this.lanes.filter((lane) => lane.rows.length);
    this.lines = lanes.flatMap((lane) => (lane.thread ? [lane, ...lane.rows] : /** @type {(Row | Lane)[]} */ (lane.rows)));
    this.threads.selectedIndex = this.only ? this.only.index + 1 : 0;
    this.element.style.setProperty("--height", `${this.top + this.lines.length * ROW}px`);
  }

  /** @param {Lane | undefined} lane */
  showOnly(lane) {
    this.only = lane;
    this.arrange();
    this.changed();
  }

  changed() {
    this.draw();
    this.listener.moved(this);
  }

  draw() {
    const { clientHeight } = this.scroller;
    if (!clientHeight) return;
    this.canvas.style.height = `${clientHeight}px`;
    this.spacer.style.height = `${Math.max(0, this.top + this.lines.length * ROW - clientHeight)}px`;
    new Painter(this).paint();
    const span = this.to - this.from, whole = this.last - this.first;
    const [seen, all] = [span, whole].map((size) => (data.timed ? time(size) : plural(Math.round(size), "call")));
    fill(this.status, span < whole ? `${seen} of ${all}` : all);
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const span = Math.min(Math.max(to - from, data.timed ? 10 : 1), this.last - this.first);
    this.from = Math.min(Math.max(from, this.first), this.last - span);
    this.to = this.from + span;
    this.changed();
  }

  showAll() {
    this.show(this.first, this.last);
  }

  /** @param {number} factor @param {number} [about] a share of the width; by default, the selected box stays in view */
  zoom(factor, about) {
    const span = this.to - this.from, box = this.selected;
    const middle = box && box.end >= this.from && box.start <= this.to ? (Math.max(box.start, this.from) + Math.min(box.end, this.to)) / 2 : this.from + span / 2;
    const share = about ?? (middle - this.from) / span, at = this.from + share * span;
    this.show(at - share * span * factor, at + (1 - share) * span * factor);
  }

  /** @param {number} share of the width */
  pan(share) {
    const by = share * (this.to - this.from);
    this.show(this.from + by, this.to + by);
  }

  /** Fills the width with a box. On a timeline, some of its surroundings stay in view. @param {Box} box */
  zoomTo(box) {
    const margin = this.isTimeline ? lengthOf(box) / 20 : 0;
    this.show(box.start - margin, box.end + margin);
  }

  /** @param {Box | undefined} box */
  select(box) {
    this.selected = box;
    this.listener.selected(box);
    this.changed();
  }

  /** Selects a box, and moves as little as it takes for that to be seen well. @param {Box} box */
  goTo(box) {
    this.select(box);
    const span = this.to - this.from, width = this.canvas.clientWidth || 1000, middle = (box.start + box.end) / 2;
    const wanted = (lengthOf(box) * width) / span < 8 ? 6 * lengthOf(box) : span;
    if (wanted < span || box.end <= this.from || box.start >= this.to) this.show(middle - wanted / 2, middle + wanted / 2);
    this.reveal();
  }

  /** Scrolls to the selected box. If it must, it puts as many of its callers in view as leave room for some callees. */
  reveal() {
    const box = this.selected;
    if (!box) return;
    if (this.only && this.only !== box.row.lane) this.showOnly(undefined);
    this.draw();
    const { scroller } = this, room = scroller.clientHeight - this.top, line = this.lines.indexOf(box.row);
    const heading = this.isTimeline ? ROW : 0, y = line * ROW - scroller.scrollTop;
    const below = Math.min((box.row.lane.rows.length - box.row.depth) * ROW, room / 2);
    if (y < heading || y + below > room) scroller.scrollTop = line * ROW - Math.min(box.row.depth * ROW + heading, Math.floor((room - below) / ROW) * ROW);
    this.draw();
  }

  /** @param {number} x @param {number} y on the canvas @param {number} reach how many pixels off a narrow box may be */
  boxAt(x, y, reach) {
    const line = y < this.top ? undefined : this.lines[Math.floor((y + this.scroller.scrollTop - this.top) / ROW)];
    if (!line || !("boxes" in line)) return undefined;
    const pixel = (this.to - this.from) / this.canvas.clientWidth, at = this.from + x * pixel;
    const distance = (/** @type {Box} */ box) => Math.max(box.start - at, at - box.end, 0);
    const nearest = (/** @type {Box[]} */ boxes) => {
      const next = firstReaching(boxes, at);
      return boxes.slice(Math.max(next - 1, 0), next + 1).sort((a, b) => distance(a) - distance(b)).find((box) => distance(box) <= reach * pixel);
    };
    return nearest(this.highlighted?.get(line) ?? []) ?? nearest(line.boxes);
  }

  /** @param {boolean[] | undefined} functions those whose boxes stand out @returns {Box[]} those boxes, from left to right */
  highlight(functions) {
    const rows = functions ? this.lanes.flatMap((lane) => lane.rows) : [];
    this.highlighted = functions && new Map(rows.map((row) => [row, row.boxes.filter((box) => functions[box.fn])]));
    this.draw();
    return Array.from(this.highlighted?.values() ?? []).flat().sort((a, b) => a.start - b.start);
  }

  /** @returns {PlaceChange} what the address keeps of the chart */
  place() {
    const box = this.selected, isWhole = this.to - this.from >= this.last - this.first;
    return {
      [this.id]: isWhole ? undefined : `${Math.floor(this.from)}_${Math.ceil(this.to)}`,
      [this.isTimeline ? "call" : "stack"]: box && [box.row.lane.index, box.row.depth, box.start].join("_"),
      ...(this.isTimeline && { only: this.only?.index }),
    };
  }

  /** Goes back to a place. @param {(key: string) => string} valueOf */
  restore(valueOf) {
    const numbers = (/** @type {string} */ key) => valueOf(key).split("_").map((text) => Number(text || NaN));
    const [from, to] = numbers(this.id), [lane, depth, start] = numbers(this.isTimeline ? "call" : "stack");
    const boxes = this.lanes[lane]?.rows[depth]?.boxes ?? [];
    this.selected = boxes[firstWhere(boxes.length, (i) => boxes[i].start >= start)];
    this.showOnly(this.isTimeline ? this.lanes[numbers("only")[0]] : undefined);
    if (Number.isFinite(from) && Number.isFinite(to)) this.show(from, to);
    else this.showAll();
  }
}
