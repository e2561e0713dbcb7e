// The trace page: lists on one side, and on the other the charts, over the details of what is selected.

class TracePage {
  constructor() {
    /** While the address is being read, nothing is written to it. */
    this.restoring = false;
    /** @type {boolean[] | undefined} the functions that the search has found */
    this.found = undefined;
    /** @type {number | undefined} the function that is selected */
    this.fn = undefined;
    /** @type {Map<Chart, Box[]>} the boxes that stand out */
    this.matches = new Map();

    /** @type {ChartListener} */
    const listener = { moved: (chart) => this.keep(chart.place()), selected: (box) => this.boxSelected(box) };
    this.flame = new Chart("flame", "Flame graph", [flameLane()], listener);
    this.timeline = data.timed ? new Chart("timeline", "Timeline", data.threads.map(threadLane), listener) : undefined;
    this.charts = this.timeline ? [this.flame, this.timeline] : [this.flame];
    /** The chart that keys and the search steer, and that a small window shows. */
    this.active = this.flame;
    for (const chart of this.charts) chart.element.addEventListener("focusin", () => this.activate(chart));

    const open = {
      box: (/** @type {Box} */ box) => this.openBox(box), fn: (/** @type {number} */ fn) => this.openFunction(fn),
      call: (/** @type {ListedCall} */ call) => this.openCall(call), crash: (/** @type {Crash} */ crash) => this.openCrash(crash),
    };
    this.details = new Details(open);
    this.functions = new FunctionList(open.fn);
    this.calls = new CallList(this.timeline?.lanes ?? [], open.call);
    this.switcher = new Switcher(this.charts, (chart) => this.activate(chart));
    this.pane = element("div", "charts", this.switcher.element, ...this.charts.map((chart) => chart.element), this.details.element);
    this.workspace = new Workspace([
      { id: "functions", title: "Functions", content: this.functions.element },
      ...(data.timed ? [{ id: "slow", title: "Slow calls", content: this.calls.element }] : []),
      { id: "charts", title: "Charts", content: this.pane, apartFrom: 900, track: "max(57%, 100% - 480px)" },
    ], data.crashes.length ? "charts" : outlier() ? "slow" : "functions", () => this.active.reveal());
    this.search = new SearchBox("Search functions", (query) => this.find(query), (by) => this.goToMatch(by));
    this.header = traceHeader(this.search.element, open);

    shortcut(["+", "=", "w"], "Zoom in", () => this.active.zoom(0.5));
    shortcut(["-", "s"], "Zoom out", () => this.active.zoom(2));
    shortcut(["a", "d"], "Pan left or right", (key) => this.active.pan(key === "a" ? -0.2 : 0.2));
    shortcut(["Escape"], "Show all, and then select nothing", () => (this.active.place()[this.active.id] ? this.active.showAll() : this.active.select(undefined)));
  }

  /** @param {PlaceChange} change @param {{jump?: boolean}} [options] */
  keep(change, options) {
    if (!this.restoring) setPlace(change, options);
  }

  /** @param {Chart} chart */
  activate(chart) {
    this.active = chart;
    for (const other of this.charts) other.element.classList.toggle("active", other === chart);
    this.switcher.draw(chart);
    this.keep({ chart: chart.id });
  }

  /** @param {Box} box */
  chartOf(box) {
    return (box.row.lane.thread && this.timeline) || this.flame;
  }

  /** One thing is selected at a time. @param {Box | undefined} box */
  boxSelected(box) {
    for (const chart of this.charts.filter(({ selected }) => selected && selected !== box)) {
      chart.selected = undefined;
      chart.changed();
    }
    if (this.fn !== undefined && box?.fn !== this.fn) this.markFunction(undefined);
    this.calls.select(box?.row.lane.thread && box);
    if (box) this.details.showBox(box);
    else this.details.showHint();
  }

  /** Makes a function's boxes stand out or, with none, those that the search has found. @param {number | undefined} fn */
  markFunction(fn) {
    this.fn = fn;
    const functions = fn === undefined ? this.found : data.functions.map((_, other) => other === fn);
    this.matches = new Map(this.charts.map((chart) => [chart, chart.highlight(functions)]));
    this.functions.select(fn);
    this.keep({ fn });
  }

  /** @param {number} fn */
  openFunction(fn) {
    this.keep({ fn }, { jump: true });
    this.boxSelected(undefined);
    this.showFunction(fn);
    this.showCharts();
  }

  /** @param {number} fn */
  showFunction(fn) {
    this.markFunction(fn);
    this.details.showFunction(fn, (this.timeline && this.matches.get(this.timeline)) ?? []);
  }

  /** @param {Box} box */
  openBox(box) {
    const chart = this.chartOf(box);
    chart.selected = box;
    this.keep(chart.place(), { jump: true });
    this.activate(chart);
    chart.select(box);
    chart.zoomTo(box);
    this.showCharts();
    chart.reveal();
  }

  /** @param {ListedCall} call */
  openCall(call) {
    const { timeline } = this;
    if (!timeline) return;
    const lane = timeline.lanes[call.thread], box = boxOfCall(lane, call);
    if (box) return this.openBox(box);
    // The call is deeper than the chart's rows, so its deepest caller that has a row stands in.
    const caller = lane.rows.map(({ boxes }) => boxes[firstReaching(boxes, call.start + call.duration)]).findLast((other) => other?.start <= call.start);
    if (caller) this.openBox(caller);
    timeline.show(call.start, call.start + call.duration);
  }

  /** Shows the innermost call that was open, and the last calls before it. @param {Crash} crash */
  openCrash(crash) {
    const rows = this.timeline?.lanes[crash.thread]?.rows ?? [];
    const last = rows.map(({ boxes }) => boxes[boxes.length - 1]), box = last.findLast(({ flags }) => flags & OPEN) ?? last[0];
    if (!box) return;
    this.openBox(box);
    const recent = rows.flatMap(({ boxes }) => boxes.slice(-LAST_CALLS)).map(({ start }) => start).sort((a, b) => b - a);
    const from = recent[Math.min(LAST_CALLS, recent.length) - 1];
    this.timeline?.show(from - (box.end - from) / 20, box.end);
  }

  /** On a narrow screen, the focus goes with the reader from a list to the charts. */
  showCharts() {
    const wasHidden = this.pane.hidden;
    this.workspace.open("charts");
    if (wasHidden) this.details.element.focus();
  }

  /** A query is tried on full names only if no short one has it, since those of C++ hold nearly every word. @param {string} query */
  find(query) {
    const matches = matcher(query);
    let found = data.functions.map(({ name }) => matches(name));
    if (!found.includes(true)) found = data.functions.map(({ full = "" }) => matches(full));
    this.found = this.functions.found = this.calls.found = query ? found : undefined;
    this.functions.draw();
    this.calls.draw();
    this.markFunction(undefined);
    return `${plural(found.filter(Boolean).length, "function")}, ${share(widthUnder(this.matches.get(this.flame) ?? []))}`;
  }

  /** @param {1 | -1} by */
  goToMatch(by) {
    const chart = this.active, boxes = this.matches.get(chart) ?? [];
    if (boxes.length === 0) return `none in the ${chart.isTimeline ? "timeline" : "flame graph"}`;
    const at = chart.selected ? boxes.indexOf(chart.selected) : -1, from = chart.selected?.start ?? chart.from;
    const next = at >= 0 ? at + by : firstWhere(boxes.length, (i) => boxes[i].start >= from) - (by < 0 ? 1 : 0);
    const index = (next + boxes.length) % boxes.length;
    this.workspace.open("charts");
    chart.goTo(boxes[index]);
    return `${(index + 1).toLocaleString("en")} of ${boxes.length.toLocaleString("en")} shown`;
  }

  /** Goes to the place in the address or, if that names none, to the likeliest answer. */
  restore() {
    const place = new URLSearchParams(location.hash.slice(1)), valueOf = (/** @type {string} */ key) => place.get(key) ?? "";
    const fn = placeNumber("fn");
    this.restoring = true;
    this.search.restore();
    this.functions.draw();
    this.calls.draw();
    this.activate(this.charts.find(({ id }) => id === valueOf("chart")) ?? this.flame);
    for (const chart of this.charts) chart.restore(valueOf);
    const box = this.timeline?.selected ?? this.flame.selected;
    this.boxSelected(box);
    if (fn !== undefined && data.functions[fn]) {
      this.showFunction(fn);
      if (box) this.details.showBox(box);
    }
    if (box) this.chartOf(box).reveal();
    this.restoring = false;
    if (place.size === 0) this.openOnAnswer();
  }

  openOnAnswer() {
    const slow = outlier(), { timeline } = this, box = slow && timeline && boxOfCall(timeline.lanes[slow.thread], slow);
    this.restoring = true;
    if (data.crashes.length) {
      this.openCrash(data.crashes[0]);
    } else if (box && timeline) {
      this.activate(timeline);
      timeline.select(box);
      timeline.zoomTo(box);
      timeline.reveal();
    } else if (timeline && data.threads.some(({ resumes }) => resumes)) {
      timeline.show(data.threads.reduce((least, { resumes }) => Math.min(least, resumes || Infinity), Infinity), timeline.last);
    }
    this.restoring = false;
    setPlace({ chart: this.active.id, ...timeline?.place() });
  }
}

/** How many calls before a crash are in view at first. */
const LAST_CALLS = 20;

/** Chooses the chart, in a window that has room for only one. */
class Switcher {
  /** @param {Chart[]} charts @param {(chart: Chart) => void} choose */
  constructor(charts, choose) {
    this.buttons = charts.map((chart) => Object.assign(button("", () => choose(chart), chart.isTimeline ? "Timeline" : "Flame graph"), { name: chart.id }));
    this.element = element("div", "switcher", ...this.buttons);
  }

  /** @param {Chart} active */
  draw(active) {
    for (const one of this.buttons) one.ariaPressed = String(one.name === active.id);
  }
}

/** @param {Box[]} boxes by their start @returns {number} the width that they cover, counted once under recursion */
function widthUnder(boxes) {
  let width = 0, covered = 0;
  for (const box of boxes) {
    width += Math.max(0, box.end - Math.max(box.start, covered));
    covered = Math.max(covered, box.end);
  }
  return width;
}

const tracePage = new TracePage();
document.body.append(tracePage.header, tracePage.workspace.element, tip);
onPlace(() => tracePage.restore());
