// How times, calls and threads are written.

/** @param {number} nanoseconds @param {number} [step] the least difference that must show; by default, three digits do */
function time(nanoseconds, step = 10 ** (String(Math.round(nanoseconds)).length - 3)) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.max(nanoseconds, 1)) / 3)));
  const digits = Math.max(0, Math.min(3 * power, Math.ceil(3 * power - Math.log10(step || 1) - 1e-9)));
  return `${(nanoseconds / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {number} nanoseconds @returns {string} a time since the trace began, as --from and --to take it */
function instant(nanoseconds, digits = 6) {
  return (Math.max(nanoseconds, 0) / 1e9).toFixed(digits) + "s";
}

/** @param {number} width @returns {string} its share of all the threads' time or, if there is none, of the calls */
function share(width) {
  return `${((100 * width) / (data.flame[3] || 1)).toFixed(1)}%`;
}

/** @param {Box} box */
function boxName(box) {
  if (box.fn < 0) return box.merged ? plural(box.calls, "short call") : "all";
  return data.functions[box.fn].name + (box.merged && box.calls > 1 ? ` ×${box.calls.toLocaleString("en")}` : "");
}

/** @param {Box} box @returns {string} as in "(a=2, b=3) = 6" */
function boxValues(box) {
  return data.values[Math.floor(box.flags / VALUES_UNIT) - 1] ?? "";
}

/** @param {Thread} thread */
function threadName({ id, name, program, process }) {
  const ofSeveral = process !== data.threads[0].process || process !== data.threads[data.threads.length - 1].process;
  return `thread ${id} "${name}"` + (ofSeveral ? ` of ${program}, process ${process}` : "");
}

/** @param {number} duration @param {number} fn @returns {string} how a call compares with its function's usual one, if it is far slower */
function comparedWithUsual(duration, fn) {
  const usual = data.functions[fn]?.usual;
  return usual && duration >= 2 * usual ? `${Math.round(duration / usual).toLocaleString("en")}× its usual ${time(usual)}` : "";
}

/** @param {Box} box @returns {{word: string, meaning: string}[]} what sets it apart from a call that simply returned */
function marksOf(box) {
  const open = box.row.lane.crashed ? "It had not returned when the program crashed." : "It had not returned when the trace ended.";
  return [
    { flag: UNWOUND, word: "unwound", meaning: `An exception or a longjmp left ${box.calls > 1 ? "some of these" : "it"}.` },
    { flag: OPEN, word: "open", meaning: open },
    { flag: INEXACT, word: "inexact", meaning: "Its return could not be watched, so it may have ended earlier." },
    { flag: CUT, word: "cut", meaning: "It reaches past the stretch that was exported." },
  ].filter(({ flag }) => box.flags & flag);
}

/** @param {Box} box @returns {string} its size, in a line */
function boxFacts(box) {
  const length = lengthOf(box);
  if (!box.row.lane.thread) return [data.timed && time(length), share(length), plural(box.calls, "call"), data.timed && box.fn >= 0 && `self ${time(box.own)}`].filter(Boolean).join(" · ");
  const size = box.merged ? [`${time(box.own)} in ${plural(box.calls, "call")}`] : [time(length), comparedWithUsual(length, box.fn), `self ${time(box.own)}`];
  return [...size, "began at " + instant(box.start)].filter(Boolean).join(" · ");
}

/** @param {Box} box @returns {Site | undefined} where it was called, if it is one call and that is known */
function siteOf(box) {
  const site = data.sites[box.site];
  return !box.merged && (site?.caller || site?.line) ? site : undefined;
}

/** @param {Site} site @returns {Child[]} who calls, and on which line */
function siteWords({ caller, file, line, inlined }) {
  return [caller && element("code", "", caller), !!line && " at ", !!line && fileLabel(data.files[file], line), !caller && !line && "code with no name", inlined && ", inlined"];
}
