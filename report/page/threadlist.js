// The list of threads. Those with the same stack are one row, which opens.

/** How many more rows a list grows by. Thousands would make each redraw slow. */
const ROWS_AT_ONCE = 100;

const threadList = element("div", "thread-list");
const threadRoving = new Roving(threadList, ".thread", (row) => row.dispatchEvent(new Event("reach")));
/** The stacks whose groups are open. @type {Set<number>} */
const openGroups = new Set();
/** How many rows are shown of a group, by its stack, or of the whole list, by -1. @type {Map<number, number>} */
const rowLimits = new Map();

/** @returns {Thread[][]} the threads that the search leaves, by stack; one that is marked stays apart */
function threadGroups() {
  /** @type {Map<Thread | number, Thread[]>} */
  const groups = new Map();
  for (const thread of finder.threads) {
    const key = thread.mark ? thread : thread.stack;
    if (!groups.get(key)?.push(thread)) groups.set(key, [thread]);
  }
  return [...groups.values()];
}

/** Names the function that a thread is in, or that the search found, and tells like stacks apart by their depth. @param {Thread} thread */
function whereabouts(thread) {
  const stack = stackOf(thread);
  const call = stack.calls.find((index) => finder.calls[index]) ?? stack.calls.at(stack.start);
  const depth = stack.calls.reduce((sum, index) => sum + 1 + (calls[index].skipped ?? 0), 0);
  return element("span", "line minor", call !== undefined && callLabel(call), element("span", "faint depth", plural(depth, "frame")));
}

/** @param {Thread} thread */
function briefActivity({ activity }) {
  const made = element("span", "faint minor cut yields", ...withCode(withoutScopes(textAt(activity))));
  made.title = clean(textAt(activity));
  return made;
}

/** @param {string} classes @param {() => void} reach @param {() => void} press @param {...Child} children */
function threadButton(classes, reach, press, ...children) {
  const row = button("thread " + classes, press, ...children);
  row.addEventListener("reach", reach);
  return row;
}

/** @param {Thread} thread @param {boolean} isMember */
function threadRow(thread, isMember) {
  const choose = () => select(thread), { id, name, mark } = thread;
  const row = threadButton(isMember ? "member" : "", choose, choose,
    element("span", "line", element("b", "cut", name ?? "Thread " + id), !!name && mark !== "throw" && element("span", "faint id", String(id)),
      mark && mark !== "throw" ? tag(mark) : briefActivity(thread)),
    !isMember && whereabouts(thread));
  row.classList.toggle("selected", thread === selection.thread);
  return row;
}

/** @param {Thread[]} group @returns {string} its threads' name, or what their names start with */
function nameOfGroup(group) {
  const names = [...new Set(group.map((thread) => thread.name ?? ""))];
  const stems = [...new Set(names.map((name) => name.replace(/\d+$/, "*")))];
  return names.length === 1 ? names[0] : stems.slice(0, 8).join(", ");
}

/** @param {Thread[]} group @returns {HTMLElement[]} */
function groupRows(group) {
  const [first] = group;
  if (group.length === 1) return [threadRow(first, false)];
  const isOpen = openGroups.has(first.stack), holdsSelection = group.some((thread) => thread === selection.thread);
  const toggle = () => {
    if (!openGroups.delete(first.stack)) openGroups.add(first.stack);
    select(holdsSelection ? selection.thread : first);
  };
  const alike = group.every((thread) => thread.activity === first.activity);
  const row = threadButton("group", () => isOpen || select(first), toggle,
    element("span", "line", element("b", "opener", plural(group.length, "thread")), element("span", "cut", nameOfGroup(group)), alike && briefActivity(first)),
    whereabouts(first));
  row.ariaExpanded = String(isOpen);
  row.classList.toggle("selected", holdsSelection && !isOpen);
  return [row, ...(isOpen ? limited(first.stack, group, (thread) => thread === selection.thread, (thread) => [threadRow(thread, true)]) : [])];
}

/**
 * Draws the first items and the selected one, and a row that shows more.
 * @template T
 * @param {number} key
 * @param {T[]} items
 * @param {(item: T) => boolean} isSelected
 * @param {(item: T) => HTMLElement[]} draw
 */
function limited(key, items, isSelected, draw) {
  const limit = rowLimits.get(key) ?? ROWS_AT_ONCE, shown = items.filter((item, i) => i < limit || isSelected(item));
  const more = threadButton("more link", () => {}, () => {
    rowLimits.set(key, limit + ROWS_AT_ONCE);
    drawThreads();
  }, `${(items.length - shown.length).toLocaleString("en")} more: show some, or search`);
  return [...shown.flatMap(draw), ...(shown.length < items.length ? [more] : [])];
}

function drawThreads() {
  threadRoving.redraw(() => fill(threadList,
    ...limited(-1, threadGroups(), (group) => group.some((thread) => thread === selection.thread), groupRows)));
}

/** Moves to the next or previous row of threads. @param {1 | -1} by */
function stepThread(by) {
  const stops = threadGroups().flatMap((group) => (openGroups.has(group[0].stack) ? group.map((thread) => [thread]) : [group]));
  const next = stops[stops.findIndex((stop) => stop.some((thread) => thread === selection.thread)) + by];
  if (next) select(next[0]);
}
