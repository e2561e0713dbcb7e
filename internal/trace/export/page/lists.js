// The two lists: of functions, and of slow calls. Each is narrowed by the search.

/** How many functions are listed until the reader asks for more. */
const FIRST_ROWS = 200;

/**
 * Makes buttons of which one is pressed.
 * @template {string} Choice
 * @param {Partial<Record<Choice, string>>} labels
 * @param {Choice} chosen
 * @param {(choice: Choice) => void} choose
 */
function choices(labels, chosen, choose) {
  return Object.entries(labels).map(([choice, label]) =>
    Object.assign(button("", () => choose(/** @type {Choice} */ (choice)), /** @type {string} */ (label)), { name: choice, ariaPressed: String(choice === chosen) }));
}

/** What the lists share: a bar of orders, and rows that the keyboard moves through. */
class List {
  /** @param {string} name */
  constructor(name) {
    /** @type {boolean[] | undefined} the functions that the search has found */
    this.found = undefined;
    this.bar = element("div", "orders");
    this.rows = element("div", "rows");
    this.roving = new Roving(this.rows, ".row");
    this.element = element("section", "panel list " + name, this.bar, this.rows);
  }

  /** Redraws the bar, and leaves any focus that it had on the pressed button. @param {Child[]} children */
  drawBar(...children) {
    const hadFocus = this.bar.contains(document.activeElement);
    fill(this.bar, ...children);
    if (hadFocus) /** @type {HTMLElement | null} */ (this.bar.querySelector("[aria-pressed=true]"))?.focus();
  }

  /** @param {Element | undefined} row */
  mark(row) {
    this.roving.redraw(() => this.roving.items().forEach((other) => other.classList.toggle("selected", other === row)));
    scrollWithin(this.rows, row);
  }
}

class FunctionList extends List {
  /** @param {(fn: number) => void} open */
  constructor(open) {
    super("functions");
    this.open = open;
    this.limit = FIRST_ROWS;
    /** @type {number | undefined} */
    this.selected = undefined;
  }

  draw() {
    /** @type {Partial<Record<"self" | "total" | "calls", string>>} */
    const labels = data.timed ? { self: "Self", total: "Total", calls: "Calls" } : { calls: "Calls" };
    const order = /** @type {keyof labels} */ (Object.hasOwn(labels, placeText("sort")) ? placeText("sort") : Object.keys(labels)[0]);
    const { functions } = data, listed = functions.map((_, fn) => fn).filter((fn) => functions[fn].calls > 0 && (this.found?.[fn] ?? true));
    listed.sort((a, b) => functions[b][order] - functions[a][order]);
    this.element.classList.toggle("untimed", !data.timed);
    this.drawBar(element("span", "", "Function"), ...choices(labels, order, (sort) => {
      setPlace({ sort });
      this.draw();
    }));
    const more = () => {
      const next = this.limit;
      this.limit *= 5;
      this.draw();
      this.roving.items()[next].focus();
    };
    this.roving.redraw(() => fill(this.rows, ...listed.slice(0, this.limit).map((fn) => this.row(fn, functions[fn][order] / (functions[listed[0]][order] || 1))),
      listed.length > this.limit && button("link more", more, `Show more of ${plural(listed.length, "function")}`),
      listed.length === 0 && element("p", "faint", this.found ? "No function matches." : "No call is in this trace.")));
  }

  /** @param {number} fn @param {number} weight as a share of the first row's */
  row(fn, weight) {
    const f = data.functions[fn];
    const row = button("row", () => this.open(fn), nameLabel(f.name, f.full),
      data.timed && element("span", "number", time(f.self)), data.timed && element("span", "number", time(f.total)), element("span", "number", f.calls.toLocaleString("en")));
    row.dataset.fn = String(fn);
    row.classList.toggle("library", !!f.library);
    row.classList.toggle("selected", fn === this.selected);
    row.style.setProperty("--weight", `${100 * weight}%`);
    return row;
  }

  /** @param {number | undefined} fn */
  select(fn) {
    this.selected = fn;
    this.mark(this.roving.items().find((row) => row.dataset.fn === String(fn)));
  }
}

class CallList extends List {
  /** @param {Lane[]} lanes @param {(call: ListedCall) => void} open */
  constructor(lanes, open) {
    super("calls");
    this.lanes = lanes;
    this.open = open;
    /** @type {ListedCall[]} */
    this.listed = [];
  }

  draw() {
    const labels = { unusual: "Unusual", longest: "Longest", busiest: "Most self time" };
    const meanings = {
      unusual: "Calls far slower than is usual for their function.",
      longest: "The calls that lasted longest.",
      busiest: "The calls with the most time outside any recorded callee.",
    };
    const order = /** @type {keyof labels} */ (Object.hasOwn(labels, placeText("slow")) ? placeText("slow") : data.unusual.length ? "unusual" : "longest");
    this.drawBar(...choices(labels, order, (slow) => {
      setPlace({ slow });
      this.draw();
    }));
    this.listed = data[order].filter((call) => this.found?.[data.sites[call.site].fn] ?? true);
    const size = (/** @type {ListedCall} */ call) => (order === "busiest" ? call.self : call.duration);
    const most = Math.max(...this.listed.map(size), 1);
    this.roving.redraw(() => fill(this.rows, element("p", "faint", meanings[order], this.listed.length === 0 && (this.found ? " None matches." : " There are none.")),
      ...this.listed.map((call) => this.row(call, size(call), size(call) / most))));
  }

  /** @param {ListedCall} call @param {number} size @param {number} weight */
  row(call, size, weight) {
    const { fn } = data.sites[call.site], f = data.functions[fn], box = boxOfCall(this.lanes[call.thread], call), bulk = box && bulkOf(box);
    const facts = [comparedWithUsual(call.duration, fn), "at " + instant(call.start, 3), data.threads.length > 1 && "thread " + data.threads[call.thread].id];
    const row = button("row", () => this.open(call),
      element("span", "called", nameLabel(f.name, f.full), call.values && element("span", "values value", call.values), call.ended && element("span", "mark " + call.ended, call.ended)),
      element("b", "number", time(size)),
      element("span", "facts faint", facts.filter(Boolean).join(" · ")),
      bulk && element("span", "facts within faint", "mostly in ", nameLabel(boxName(bulk))));
    row.style.setProperty("--weight", `${100 * weight}%`);
    return row;
  }

  /** @param {Box | undefined} box */
  select(box) {
    const isIt = (/** @type {ListedCall} */ call) => call.thread === box?.row.lane.index && call.site === box.site && call.start === box.start;
    this.mark(this.roving.items()[this.listed.findIndex(isIt)]);
  }
}
