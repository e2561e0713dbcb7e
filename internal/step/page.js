/**
 * @typedef {object} StackSlot
 * @property {string} address
 * @property {number} size
 * @property {string} offset
 * @property {string} role
 * @property {string} [name]
 * @property {string} [value]
 * @property {string} [points_at]
 * @property {string} [function]
 * @property {boolean} [callee]
 * @property {boolean} changed
 * @typedef {{registers: Record<string, string>, slots: StackSlot[]}} State
 * @typedef {State & {pc: string, instruction: string, function?: string, file?: string, line?: number, explanation: string, changed: string[]}} Step
 * @typedef {object} Walk
 * @property {string} title
 * @property {string} ending
 * @property {string} [caller]
 * @property {Record<string, string>} names
 * @property {string} [arch]
 * @property {string[]} [warnings]
 * @property {string[]} order the registers: the pc, the stack pointer and the frame pointer first
 * @property {State} [start]
 * @property {Step[]} steps
 * @property {{address: string, text: string, function: string, line?: number}[]} listing
 * @property {Record<string, Record<string, string>>} sources
 */

const walk = /** @type {Walk} */ (pageData());
const [pcName = "", spName = "", fpName = ""] = walk.order;

/** How many steps have been taken. */
let taken = 0;

const story = element("div", "story");
const sourceBox = element("div", "scroller");
const codeBox = element("div", "scroller");
const registerBox = element("table", "registers mono");
const stackBox = element("div", "scroller stack");
const sourceTitle = element("h2", "file");
const counter = element("span", "counter faint");
const slider = element("input", "");
const timeline = element("div", "timeline");

/** @param {number} count @returns {State | undefined} the state after so many steps */
const stateAfter = (count) => walk.steps[count - 1] ?? walk.start;

/** @param {State | undefined} state @param {string} name */
const registerOf = (state, name) => BigInt(state?.registers[name] ?? 0);

/** @param {string} label @param {string} hint @param {() => number} to */
function control(label, hint, to) {
  const button = element("button", "control", label);
  button.title = button.ariaLabel = hint;
  button.addEventListener("click", () => go(to()));
  return button;
}

/** @param {Step | undefined} step */
function drawStory(step) {
  const parts = step
    ? [element("code", "instruction", step.instruction), element("span", "sentence", step.explanation)]
    : [element("span", "sentence", walk.steps.length ? "Nothing has run yet. Press → to run the first instruction." : "")];
  story.replaceChildren(...parts, element("span", "faint", taken === walk.steps.length && walk.ending));
}

/** @param {Step | undefined} step */
function drawSource(step) {
  const lines = Object.entries(walk.sources[step?.file ?? ""] ?? {});
  sourceTitle.textContent = clean(step?.file?.split("/").pop() ?? "Source");
  sourceBox.replaceChildren(lines.length === 0 ? element("p", "faint", "There is no source for this code.") :
    element("table", "listing", ...lines.map(([number, text]) =>
      element("tr", Number(number) === step?.line ? "current" : "", element("td", "number", number), element("td", "", text)))));
}

/** @param {string | undefined} name */
function shortName(name = "") {
  return (Object.hasOwn(walk.names, name) ? walk.names[name] : name) || "??";
}

/** Marks the instruction that has just run, and the one that the pc points at. @param {Step | undefined} step @param {State} state */
function drawCode(step, state) {
  codeBox.replaceChildren(element("table", "listing", ...walk.listing.flatMap((line, i) => {
    const row = element("tr", line.address === step?.pc ? "current" : "",
      element("td", "number", line.address.slice(-4)),
      element("td", "", line.text, line.address === state.registers[pcName] && element("span", "register-mark", "← " + pcName)),
      element("td", "number", !!line.line && line.line !== walk.listing[i - 1]?.line && "line " + line.line));
    if (line.function === walk.listing[i - 1]?.function) return [row];
    const heading = element("th", "", shortName(line.function));
    heading.colSpan = 3;
    return [element("tr", "", heading), row];
  })));
}

/** @param {string} hex @returns {string} a small value in decimal */
function decimal(hex) {
  const value = BigInt(hex);
  return value > 9n && value < 1n << 20n ? String(value) : "";
}

/** @param {Step | undefined} step @param {State} state */
function drawRegisters(step, state) {
  registerBox.replaceChildren(...walk.order.map((name) => {
    const value = state.registers[name] ?? "";
    const changed = step?.changed.includes(name);
    const row = element("tr", changed ? "changed" : "", element("th", "", name), element("td", "", value),
      element("td", "faint", name.endsWith("flags") ? "" : decimal(value)));
    if (changed) row.title = "was " + stateAfter(taken - 1)?.registers[name];
    return row;
  }));
}

/** @param {StackSlot} slot @param {State} state */
function stackRow(slot, state) {
  const start = BigInt(slot.address);
  const marks = [fpName, spName].filter((name) => registerOf(state, name) >= start && registerOf(state, name) < start + BigInt(slot.size));
  const row = element("tr", "slot role-" + slot.role,
    element("td", "marks", ...marks.map((name) => element("span", "register-mark", name + " →"))),
    element("td", "address faint", slot.address), element("td", "offset", slot.offset),
    element("td", "role", slot.name ? slot.role.split("-")[0] + " " : slot.role.replace("-", " ").replace("unknown", ""), slot.name && element("b", "", slot.name)),
    element("td", "contents", slot.value ?? slot.size + " bytes", slot.points_at && (slot.role !== "unknown" || slot.changed) && element("span", "faint", " → " + slot.points_at)));
  row.classList.toggle("changed", slot.changed);
  row.classList.toggle("below", start + BigInt(slot.size) <= registerOf(state, spName));
  return row;
}

/** @param {State} state */
function drawStack(state) {
  const rows = state.slots.flatMap((slot, i) => {
    if (i > 0 && slot.callee === state.slots[i - 1]?.callee) return [stackRow(slot, state)];
    const heading = element("th", "", shortName(slot.function), element("span", "faint", slot.callee ? "  the function called" : "  the caller"));
    heading.colSpan = 5;
    return [element("tr", "frame", heading), stackRow(slot, state)];
  });
  const below = rows.some((row) => row.classList.contains("below"));
  stackBox.replaceChildren(element("table", "slots", ...rows), element("p", "end faint", "↓ the stack grows down, to low addresses"),
    element("p", "end faint", below && `The dashed slots are below ${spName}. A function that calls nothing may use this red zone without reserving it.`));
}

/** Draws the depth of the stack after each step as a hanging bar. */
function drawTimeline() {
  const pointers = [walk.start, ...walk.steps].map((state) => registerOf(state, spName));
  const top = pointers.reduce((a, b) => (a > b ? a : b));
  const depths = pointers.map((pointer) => Math.sqrt(Number(top - pointer)));
  const deepest = depths.reduce((a, b) => Math.max(a, b), 1);
  timeline.replaceChildren(...depths.map((depth, count) => {
    const bar = element("i", stateAfter(count)?.slots.some((slot) => slot.callee) ? "inside" : "");
    bar.style.setProperty("--depth", 12 + (88 * depth) / deepest + "%");
    bar.title = clean(`${count}: ${walk.steps[count - 1]?.instruction ?? "the start"}`);
    bar.addEventListener("click", () => go(count));
    return bar;
  }));
  timeline.classList.toggle("dense", depths.length > 150);
}

/** @param {number} count how many steps to have taken */
function go(count) {
  timeline.children[taken]?.classList.remove("now");
  taken = Math.max(0, Math.min(count, walk.steps.length));
  timeline.children[taken]?.classList.add("now");
  const step = walk.steps[taken - 1];
  const state = stateAfter(taken) ?? { registers: {}, slots: [] };
  slider.value = String(taken);
  counter.textContent = `step ${taken} of ${walk.steps.length}`;
  drawStory(step);
  drawSource(step ?? walk.steps[0]);
  drawCode(step, state);
  drawRegisters(step, state);
  drawStack(state);
  reveal(sourceBox, ".current");
  reveal(codeBox, ".register-mark", ".current");
  reveal(stackBox, ".end", ".changed");
}

/** Scrolls a box just enough to show some rows, the last for certain. @param {HTMLElement} box @param {...string} selectors */
function reveal(box, ...selectors) {
  const margin = 40;
  for (const selector of selectors) {
    const row = box.querySelector(selector)?.getBoundingClientRect();
    const view = box.getBoundingClientRect();
    if (row) box.scrollTop += Math.max(row.bottom + margin - view.bottom, 0) || Math.min(row.top - margin - view.top, 0);
  }
}

Object.assign(slider, { type: "range", min: "0", max: String(walk.steps.length), ariaLabel: "Step" });
slider.addEventListener("input", () => go(Number(slider.value)));
story.ariaLive = "polite";

document.body.append(
  element("header", "",
    element("div", "", element("h1", "", element("code", "", walk.title), " step by step"),
      element("div", "faint", [walk.caller && "called from " + shortName(walk.caller), walk.arch, "← and → step; Home and End go to the ends"].filter(Boolean).join("  ·  ")),
      ...(walk.warnings ?? []).map((text) => element("div", "warning", text))),
    themeButton()),
  element("section", "panel player",
    element("div", "controls",
      control("⇤", "To the start", () => 0), control("← Back", "One step back", () => taken - 1),
      control("Forward →", "One step forward", () => taken + 1), control("⇥", "To the end", () => walk.steps.length), counter),
    element("div", "track", timeline, slider), story),
  element("main", "",
    element("div", "code", element("section", "panel", sourceTitle, sourceBox), panel("Instructions", codeBox)),
    panel("Registers", element("div", "scroller", registerBox)),
    panel("The stack, from high addresses to low", stackBox)));

document.addEventListener("keydown", (event) => {
  /** @type {Record<string, number | undefined>} */
  const moves = {
    ArrowRight: 1, ArrowDown: 1, j: 1, ArrowLeft: -1, ArrowUp: -1, k: -1,
    PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity,
  };
  const by = moves[event.key];
  if (by && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    go(taken + by);
  }
});

drawTimeline();
go(0);
