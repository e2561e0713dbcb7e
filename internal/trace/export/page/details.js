// All that is known of the selected call, stack or function, with links to its neighbours.

/** How many callers, callees or calls a line names. */
const NAMED = 6;

class Details {
  /** @param {{box: (box: Box) => void, fn: (fn: number) => void}} open */
  constructor(open) {
    this.open = open;
    this.element = Object.assign(element("section", "panel details"), { tabIndex: 0, ariaLabel: "Details", ariaLive: "polite" });
  }

  /** Following a link in the pane redraws it, so the focus moves to the pane itself. @param {...Child} children */
  show(...children) {
    const hadFocus = this.element.contains(document.activeElement);
    fill(this.element, ...children);
    this.element.scrollTop = 0;
    if (hadFocus) this.element.focus();
  }

  showHint() {
    const key = (/** @type {string} */ kind, /** @type {string} */ text) => element("span", "key " + kind, text);
    this.show(
      element("p", "faint", `Select a box${data.timed ? ", a slow call" : ""} or a function to see it here. Drag to pan. To zoom, pinch, scroll with Ctrl, or use + and −.`),
      element("p", "faint", key("own", "the program's own"), key("library", "a library's"),
        data.timed && key("merged", "short calls, merged"), data.timed && key("unwound", "unwound"), data.timed && key("open", "never returned")));
  }

  /** @param {Box} box */
  showBox(box) {
    const f = data.functions[box.fn], { thread } = box.row.lane, site = siteOf(box), values = boxValues(box);
    /** @type {Box[]} */
    const callers = [];
    for (let caller = callerOf(box); caller && caller.fn >= 0; caller = callerOf(caller)) callers.push(caller);
    const stretch = thread && `--from ${instant(box.start, 9)} --to ${instant(Math.max(box.end, box.start + 1), 9)} --thread ${thread.id}`;
    this.show(
      nameHeading(boxName(box), f?.full, values && element("code", "value", values), f && button("link", () => this.open.fn(box.fn), "all its calls")),
      element("p", "facts", boxFacts(box), thread && " in " + threadName(thread)),
      ...marksOf(box).map(({ word, meaning }) => element("p", "", element("span", "mark " + word, word), " " + meaning)),
      element("dl", "",
        ...this.entry("Inside", [...this.callees(box), !!(box.flags & HIDES) && element("span", "faint", "calls that the page leaves out")]),
        ...this.entry("Called from", [site && element("span", "", ...siteWords(site))]),
        ...this.entry("Callers", [...callers.slice(0, NAMED).map((caller) => this.link(caller, boxName(caller))), callers.length > NAMED && `${callers.length - NAMED} more`], "chain"),
        ...this.entry("Stretch", [stretch && element("code", "stretch", stretch)])));
  }

  /** @param {Box} box @returns {Child[]} its callees by function, the longest first */
  callees(box) {
    /** @type {Map<number, {longest: Box, calls: number, length: number}>} */
    const groups = new Map();
    for (const callee of calleesOf(box)) {
      const group = groups.get(callee.fn) ?? { longest: callee, calls: 0, length: 0 };
      if (lengthOf(callee) > lengthOf(group.longest)) group.longest = callee;
      group.calls += callee.calls;
      group.length += callee.merged ? callee.own : lengthOf(callee);
      groups.set(callee.fn, group);
    }
    const sorted = Array.from(groups).sort(([, a], [, b]) => b.length - a.length);
    return [...sorted.slice(0, NAMED).map(([fn, { longest, calls, length }]) => element("span", "",
      this.link(longest, data.functions[fn]?.name ?? "short calls"), calls > 1 && ` ×${calls.toLocaleString("en")}`, data.timed && element("span", "faint", " " + time(length)))),
    sorted.length > NAMED && `${sorted.length - NAMED} more`];
  }

  /** @param {number} fn @param {Box[]} calls those that the timeline shows */
  showFunction(fn, calls) {
    const f = data.functions[fn];
    const slowest = calls.filter((box) => !box.merged).sort((a, b) => lengthOf(b) - lengthOf(a)).slice(0, NAMED - 1);
    const times = data.timed ? [`total ${time(f.total)} (${share(f.total)})`, `self ${time(f.self)} (${share(f.self)})`, f.usual && `usually ${time(f.usual)}`] : [];
    this.show(
      nameHeading(f.name, f.full, !!f.line && element("span", "faint", fileLabel(data.files[f.file], f.line)), f.library && element("span", "mark", "library")),
      element("p", "facts", [plural(f.calls, "call"), ...times].filter(Boolean).join(" · "),
        !!f.unwound && element("span", "mark unwound", f.unwound.toLocaleString("en") + " unwound"), !!f.open && element("span", "mark open", f.open.toLocaleString("en") + " open")),
      element("dl", "",
        ...this.entry("Slowest", slowest.map((box) => this.link(box, time(lengthOf(box))))),
        ...this.entry("Called from", sitesOf(fn).slice(0, NAMED).map((site) => element("span", "", ...siteWords(site), element("span", "faint", ` ×${site.calls.toLocaleString("en")}`))))));
  }

  /** @param {Box} box @param {string} text */
  link(box, text) {
    return button("link mono", () => this.open.box(box), text);
  }

  /** @param {string} term @param {Child[]} items @returns {HTMLElement[]} a line of the list, or nothing if it has no items */
  entry(term, items, classes = "") {
    const present = items.filter(Boolean).map((item) => element("span", "item", item));
    return present.length ? [element("dt", "faint", term), element("dd", classes, ...present)] : [];
  }
}

/** @param {number} fn @returns {Site[]} its call sites, one for each line, the commonest first */
function sitesOf(fn) {
  /** @type {Map<string, Site>} */
  const lines = new Map();
  for (const site of data.sites.filter((other) => other.fn === fn)) {
    const key = [site.caller, site.file, site.line].join();
    lines.set(key, { ...site, calls: site.calls + (lines.get(key)?.calls ?? 0) });
  }
  return Array.from(lines.values()).sort((a, b) => b.calls - a.calls);
}
