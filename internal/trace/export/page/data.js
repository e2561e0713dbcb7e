// The trace, as html.go and its neighbours write it, and the boxes that the charts make of it. Times are in nanoseconds.

/**
 * @typedef {object} TracedFunction
 * @property {string} name
 * @property {string} [full]
 * @property {number} file
 * @property {number} [line]
 * @property {boolean} [library]
 * @property {number} calls
 * @property {number} total
 * @property {number} self
 * @property {number} [usual] the mean duration of its calls, other than the slowest few
 * @property {number} [unwound]
 * @property {number} [open]
 *
 * @typedef {{fn: number, caller?: string, file: number, line?: number, inlined?: boolean, calls: number}} Site
 * @typedef {{id: number, process: number, name: string, program: string, resumes?: number, rows: number[][]}} Thread
 * @typedef {{thread: number, id: number, signal: string, kind: string}} Crash thread is -1 if it is not shown
 *
 * @typedef {object} ListedCall
 * @property {number} thread
 * @property {number} site
 * @property {number} start
 * @property {number} duration
 * @property {number} self
 * @property {string} [ended]
 * @property {string} [values]
 *
 * @typedef {object} TraceData
 * @property {string} title
 * @property {boolean} timed
 * @property {number} calls
 * @property {number} called how many functions were
 * @property {string[]} warnings
 * @property {string[]} notes what was left out, and why
 * @property {Crash[]} crashes
 * @property {string[]} files
 * @property {TracedFunction[]} functions
 * @property {Site[]} sites
 * @property {number[]} flame five numbers for each node: its parent, function, calls, width and self time
 * @property {Thread[]} threads
 * @property {string[]} values arguments and results
 * @property {ListedCall[]} unusual
 * @property {ListedCall[]} longest
 * @property {ListedCall[]} busiest by their own time
 */

/**
 * @typedef {object} Box a call, a run of short calls, or a node of the flame graph
 * @property {number} start
 * @property {number} end
 * @property {number} fn is -1 if it has no single one
 * @property {number} site is -1 if it has no single one
 * @property {number} calls
 * @property {boolean} merged
 * @property {number} own its self time or, if it is merged, the sum of its calls' durations
 * @property {number} flags
 * @property {Row} row
 *
 * @typedef {{boxes: Box[], depth: number, lane: Lane}} Row its boxes are in order, and do not overlap
 * @typedef {{rows: Row[], thread?: Thread, index: number, crashed?: boolean}} Lane one thread's rows, or the flame graph's
 */

const data = /** @type {TraceData} */ (pageData());

/** The flags of a box, as timelineblocks.go sets them. */
const UNWOUND = 1, OPEN = 2, INEXACT = 4, CUT = 8, HIDES = 16, VALUES_UNIT = 32;

/** @param {Lane} lane @returns {Row} a new one, under the others */
function addRow(lane) {
  const row = { boxes: [], depth: lane.rows.length, lane };
  lane.rows.push(row);
  return row;
}

/** Lays the tree out with each node's widest callee first. @returns {Lane} */
function flameLane() {
  const { flame } = data, NUMBERS = 5;
  /** @type {number[][]} */
  const children = Array.from({ length: flame.length / NUMBERS }, () => []);
  for (let node = 1; node < children.length; node++) children[flame[NUMBERS * node]].push(node);
  const width = (/** @type {number} */ node) => flame[NUMBERS * node + 3];
  const lane = { rows: [], index: 0 };
  for (let level = [{ node: 0, start: 0 }]; level.length;) {
    const row = addRow(lane);
    row.boxes = level.map(({ node, start }) => {
      const at = NUMBERS * node;
      return { start, end: start + width(node), fn: flame[at + 1], site: -1, calls: flame[at + 2], merged: false, own: flame[at + 4], flags: 0, row };
    });
    level = level.flatMap(({ node, start }) =>
      children[node].sort((a, b) => width(b) - width(a)).map((child) => ({ node: child, start: (start += width(child)) - width(child) })));
  }
  return lane;
}

/** @param {Thread} thread @param {number} index @returns {Lane} */
function threadLane(thread, index) {
  const lane = { rows: [], thread, index, crashed: data.crashes.some((crash) => crash.thread === index) };
  for (const numbers of thread.rows) {
    const row = addRow(lane);
    for (let i = 0, end = 0; i < numbers.length; i += 6) {
      const start = end + numbers[i], site = numbers[i + 2], calls = numbers[i + 3];
      end = start + numbers[i + 1];
      row.boxes.push({ start, end, fn: site < 0 ? -1 : data.sites[site].fn, site, calls: calls || 1, merged: calls > 0, own: numbers[i + 4], flags: numbers[i + 5], row });
    }
  }
  return lane;
}

/** @param {Box[]} boxes @param {number} at @returns {number} the index of the first that does not end before a point */
function firstReaching(boxes, at) {
  return firstWhere(boxes.length, (i) => boxes[i].end >= at);
}

/** @param {Box} box @returns {Box | undefined} */
function callerOf(box) {
  const above = box.row.lane.rows[box.row.depth - 1]?.boxes ?? [];
  return above[firstReaching(above, box.end)];
}

/** @param {Box} box @returns {Box[]} */
function calleesOf(box) {
  const below = box.row.lane.rows[box.row.depth + 1]?.boxes ?? [];
  return below.slice(firstWhere(below.length, (i) => below[i].start >= box.start), firstWhere(below.length, (i) => below[i].end > box.end));
}

/** @param {Box} box */
function lengthOf(box) {
  return box.end - box.start;
}

/** @param {Box} box @returns {Box | undefined} the innermost call below it that took most of its time: the program's own, if one did */
function bulkOf(box) {
  const chain = [];
  for (let inner = /** @type {Box | undefined} */ (box); inner;) {
    inner = calleesOf(inner).find((callee) => !callee.merged && lengthOf(callee) > lengthOf(box) / 2);
    if (inner && inner.fn !== box.fn) chain.push(inner);
  }
  return chain.findLast(({ fn }) => !data.functions[fn].library) ?? chain.at(-1);
}

/** @param {Lane} lane @param {ListedCall} call @returns {Box | undefined} */
function boxOfCall(lane, call) {
  for (const { boxes } of lane.rows) {
    for (let i = firstReaching(boxes, call.start + call.duration); boxes[i]?.start <= call.start; i++) {
      if (boxes[i].site === call.site && boxes[i].start === call.start && lengthOf(boxes[i]) === call.duration) return boxes[i];
    }
  }
  return undefined;
}
