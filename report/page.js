/**
 * @typedef {{name: string, type?: string, value: string, line?: number, children?: Variable[]}} Variable
 * @typedef {{address: string, text: string, line?: number, current?: boolean}} Instruction
 * @typedef {object} Slot
 * @property {string} address
 * @property {number} size
 * @property {string} offset
 * @property {string} role
 * @property {string} [name]
 * @property {string} [type]
 * @property {string} [value]
 * @property {string} [points_at]
 * @property {string} [target]
 * @property {string} [note]
 * @property {string[]} [marks]
 * @property {boolean} overwritten
 * @typedef {object} Frame
 * @property {number} number
 * @property {string} name
 * @property {string} [signature]
 * @property {string} [call]
 * @property {string} [where]
 * @property {string} [path]
 * @property {number} [line]
 * @property {boolean} [own]
 * @property {boolean} [inlined]
 * @property {string} [tag]
 * @property {string} [before]
 * @property {string} [after]
 * @property {string} [size]
 * @property {{number: number, text: string}[]} [source]
 * @property {string} [sourceNote]
 * @property {Variable[]} [args]
 * @property {Variable[]} [locals]
 * @property {Slot[]} [slots]
 * @property {Instruction[]} [instructions]
 * @typedef {{title: string, activity?: string, start: number, registers?: [string, string][], frames?: Frame[]}} Thread
 * @typedef {{start: string, end: string, size: string, kind: string, permissions?: string, path?: string, thread?: number, marks?: string[]}} Region
 * @typedef {{expression: string, value?: string, error?: string, points_at?: string, origin?: string, words?: {address: string, value: string, points_at?: string}[]}} Printed
 * @typedef {{path: string, base: string, id?: string, symbols?: string}} LoadedModule
 * @typedef {{headline: string, cause?: string, losses?: string, hang?: string[], facts: string[], threads: Thread[] | null, regions?: Region[], modules?: LoadedModule[], warnings?: string[], values?: Printed[]}} CrashReport
 */

const report = /** @type {CrashReport} */ (pageData());
const threads = report.threads ?? [];

/** @type {Record<string, string>} */
const lessons = {
  "argument": "A value that the caller passed: put here by the caller, or copied here from a register by this function.",
  "return-address": "Where the caller goes on when this function returns. The call instruction saved it.",
  "saved-register": "A register that the caller expects back unchanged. The prologue saved it here, and the epilogue restores it.",
  "local": "A variable of this function. It lives until the function returns.",
  "canary": "A secret that the stack protector checks before returning. An overflow must cross it to reach the return address.",
  "padding": "Unused bytes that keep the next slot aligned.",
  "unknown": "Nothing names this: a temporary, room for alignment, or what an earlier call left behind.",
};

/** What is shown: a thread, one of its frames, and perhaps the slot at an address. */
const view = { thread: 0, frame: threads[0]?.start ?? 0, slot: "", everyFrame: false };

const frameList = element("div", "frame-list");
const detail = element("div", "detail");
const stackColumn = element("div", "stack");
const lesson = element("p", "lesson");

const currentFrames = () => threads[view.thread]?.frames ?? [];

/** @param {number} index @returns {number} the frame that holds the slots of an inlined call */
function ownerOf(index) {
  while (currentFrames()[index]?.inlined) index++;
  return index;
}

/** @param {Partial<typeof view>} change */
function show(change) {
  Object.assign(view, { slot: "" }, change);
  const focused = document.activeElement?.id;
  drawFrameList();
  drawDetail();
  drawStack();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  for (const selector of [".frame.selected", ".box.selected", ".box.selected > button", ".slot.selected"]) {
    document.querySelector(selector)?.scrollIntoView({ block: "nearest" });
  }
}

/** @param {string | undefined} text */
const aside = (text) => (text ? [element("p", "aside", text)] : []);

/** @param {Frame} frame */
const tagOf = (frame) => frame.tag && element("span", "tag", frame.tag);

function drawFrameList() {
  frameList.replaceChildren(...currentFrames().flatMap((frame, index) => {
    const row = element("button", "frame",
      element("span", "faint", "#" + frame.number), element("b", "name", frame.name),
      element("span", "call value mono", frame.call), element("span", "where faint mono", frame.where, tagOf(frame)));
    row.id = "frame-" + index;
    row.classList.toggle("selected", index === view.frame);
    row.classList.toggle("library", !frame.own);
    row.addEventListener("click", () => show({ frame: index }));
    return [...aside(frame.before), row, ...aside(frame.after)];
  }));
}

/** @param {{number: string, text: string, current: boolean, note?: string}[]} lines */
function listing(lines) {
  return element("table", "listing", ...lines.map((line) =>
    element("tr", line.current ? "current" : "", element("td", "number", line.number), element("td", "", line.text), element("td", "number", line.note))));
}

/** @param {string} text */
const valueOf = (text) => element("span", text.startsWith("<") ? "faint" : "value", text);

/** @param {{points_at?: string}} pointer */
const targetOf = (pointer) => pointer.points_at && element("span", "faint", " → " + pointer.points_at);

/** @param {Printed} printed */
function printedValue(printed) {
  const words = (printed.words ?? []).map((word) => element("div", "", element("span", "faint", word.address + "  "), valueOf(word.value), targetOf(word)));
  const value = printed.error ? element("span", "alarm", ": ", ...withCode(printed.error)) : element("span", "", " = ", !printed.words && valueOf(printed.value ?? ""));
  return element("div", "printed mono", printed.expression, value, targetOf(printed), printed.origin && element("span", "faint", ` (${printed.origin})`), ...words);
}

/** @param {string} title @param {Variable[] | undefined} variables */
function variablePanel(title, variables) {
  return !!variables?.length && panel(title, element("table", "variables mono", ...variables.map((v) =>
    element("tr", "", element("th", "", v.name), element("td", "type faint", v.type), element("td", "", valueOf(v.value))))));
}

/** @param {Frame} frame */
function codePanels(frame) {
  const source = frame.source?.map((line) => ({
    number: String(line.number), text: line.text, current: line.number === frame.line,
    note: line.number === frame.line ? frame.sourceNote : "",
  }));
  const instructions = currentFrames()[ownerOf(view.frame)]?.instructions?.map((instruction, i, all) => ({
    number: instruction.address, text: instruction.text, current: !!instruction.current,
    note: instruction.line && instruction.line !== all[i - 1]?.line ? "line " + instruction.line : "",
  }));
  const heading = element("div", "heading", element("h3", "mono", frame.signature ?? frame.name, tagOf(frame)),
    element("div", "faint mono", frame.line ? `${frame.path}:${frame.line}` : frame.path));
  return [
    element("section", "panel source", heading, source && listing(source)),
    variablePanel("Arguments", frame.args), variablePanel("Locals", frame.locals),
    instructions && panel("Instructions", listing(instructions)),
  ];
}

function drawDetail() {
  const frame = currentFrames()[view.frame];
  const registers = threads[view.thread]?.registers?.map(([name, value]) => element("div", "", element("span", "faint", name), value));
  const panels = [
    ...(frame ? codePanels(frame) : []),
    registers && panel("Registers, where the thread stopped", element("div", "registers mono", ...registers)),
    ...processPanels,
  ];
  detail.replaceChildren(...panels.filter((made) => !!made));
}

/** @param {string | undefined} address @returns {{frame: number, slot: string} | undefined} */
function slotAt(address) {
  if (!address) return undefined;
  for (const [frame, { slots }] of currentFrames().entries()) {
    const slot = slots?.find((s) => BigInt(s.address) <= BigInt(address) && BigInt(address) < BigInt(s.address) + BigInt(s.size));
    if (slot) return { frame, slot: slot.address };
  }
  return undefined;
}

/** Says what a slot points at: as a link, if that is on this stack. @param {Slot} slot */
function pointee(slot) {
  if (!slot.points_at) return undefined;
  const target = slotAt(slot.target);
  const made = element(target ? "button" : "span", "pointee", "→ " + slot.points_at);
  if (target) {
    made.addEventListener("click", (event) => {
      event.stopPropagation();
      show(target);
    });
  }
  return made;
}

/** @param {Slot} slot @param {number} frame */
function slotRow(slot, frame) {
  const notes = [(!slot.value || slot.size > 8) && slot.size + (slot.size === 1 ? " byte" : " bytes"), slot.note].filter(Boolean).join(", ");
  const row = element("tr", "slot role-" + slot.role,
    element("td", "address faint", slot.address),
    element("td", "offset", slot.offset, ...(slot.marks ?? []).map((name) => element("span", "register-mark", name))),
    element("td", "role", slot.name ? slot.role.split("-")[0] + " " : slot.role.replace("-", " "), slot.name && element("b", "", slot.name)),
    element("td", "contents", element("span", "held", slot.value), " ", pointee(slot), notes && element("span", "faint", ` (${notes})`),
      slot.overwritten && element("b", "alarm", " overwritten")));
  row.classList.toggle("overwritten", slot.overwritten);
  row.classList.toggle("selected", slot.address === view.slot);
  row.addEventListener("click", () => show({ frame: ownerOf(view.frame) === frame ? view.frame : frame, slot: slot.address }));
  return row;
}

/** A closed frame shows its slots as a strip of colours. @param {Slot[]} slots */
function strip(slots) {
  return element("span", "strip", ...slots.map((slot) => {
    const part = element("i", slot.overwritten ? "overwritten" : "role-" + slot.role);
    part.style.flexGrow = String(Math.sqrt(slot.size));
    return part;
  }));
}

/** @param {Frame} frame @param {number} index @param {Slot[]} slots */
function frameBox(frame, index, slots) {
  const selected = index === ownerOf(view.frame);
  const title = element("button", "", element("span", "faint", "#" + frame.number), element("b", "name", frame.name), strip(slots), element("span", "faint size", frame.size));
  title.id = "box-" + index;
  title.ariaExpanded = String(selected || view.everyFrame);
  title.addEventListener("click", () => show({ frame: index }));
  return element("div", selected ? "box selected" : "box", title,
    (selected || view.everyFrame) && element("table", "slots", ...slots.map((slot) => slotRow(slot, index))));
}

function drawStack() {
  const parts = currentFrames().flatMap((frame, index) =>
    [...aside(frame.before), ...(frame.slots ? [frameBox(frame, index, frame.slots)] : []), ...aside(frame.after)]);
  stackColumn.replaceChildren(element("p", "end faint", "high addresses: the oldest calls"), ...parts.reverse(),
    element("p", "end faint", "↓ the stack grows down, to low addresses"));
  const slot = currentFrames()[ownerOf(view.frame)]?.slots?.find((s) => s.address === view.slot);
  lesson.replaceChildren(...(slot ? [
    element("b", "role role-" + slot.role, [slot.role.replace("-", " "), slot.name].filter(Boolean).join(" ")),
    element("span", "faint mono", " " + [slot.type, slot.size + " bytes"].filter(Boolean).join(", ") + " "),
    element("span", "", lessons[slot.role]),
    element("span", "alarm", slot.overwritten && " An overflow has written over it."),
  ] : Object.keys(lessons).map((role) => element("span", "key role-" + role, role.replace("-", " ")))));
  lesson.append(element("span", "hint faint", !slot && "Click a frame to see its slots, and a slot to learn what it is for."));
}

/** @param {string} title @param {(string | undefined)[][]} rows */
function foldedTable(title, rows) {
  return rows.length > 0 && element("details", "panel", element("summary", "", element("h2", "", title)),
    element("table", "facts mono", ...rows.map((cells) => element("tr", "", ...cells.map((text) => element("td", text?.startsWith("←") ? "alarm" : "", text))))));
}

const processPanels = [
  foldedTable("Memory map", (report.regions ?? []).map((r) =>
    [r.start, r.end, r.kind === "nothing" ? "" : r.size, r.permissions, r.kind, r.marks && "← " + r.marks.join(", "), r.thread ? "thread " + r.thread : r.path])),
  foldedTable("Modules", (report.modules ?? []).map((m) => [m.base, m.path, m.symbols, m.id])),
];

function threadPicker() {
  const picker = element("select", "control", ...threads.map((thread, i) =>
    element("option", "", thread.title + (i === 0 && / crashed(:$| in )/.test(report.headline) ? ", crashed" : ` in ${thread.frames?.[thread.start]?.name ?? "??"}`) +
      (thread.activity ? ": " + thread.activity : ""))));
  picker.ariaLabel = "Thread";
  picker.addEventListener("change", () => show({ thread: picker.selectedIndex, frame: threads[picker.selectedIndex].start }));
  return picker;
}

function everyFrameSwitch() {
  const box = element("input", "");
  box.type = "checkbox";
  box.addEventListener("change", () => show({ everyFrame: box.checked }));
  return element("label", "faint", box, " open every frame");
}

document.body.append(
  element("header", "",
    element("div", "", element("h1", "", report.headline + " ", element("span", "alarm", ...withCode(report.cause ?? ""))),
      ...(report.hang ?? []).map((text) => element("p", "hang mono", ...withCode(text))),
      element("p", "losses", report.losses), element("div", "faint", report.facts.join("  ·  ")), ...(report.warnings ?? []).map((text) => element("p", "warning", text)),
      ...(report.values ?? []).map(printedValue)),
    themeButton()),
  element("main", "",
    element("nav", "panel", element("h2", "", "Calls, innermost first"), threadPicker(), frameList),
    detail,
    element("section", "panel column", element("div", "bar", element("h2", "", "The stack"), everyFrameSwitch()), stackColumn, lesson)));

document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (step && !(event.target instanceof HTMLSelectElement) && !event.ctrlKey && !event.metaKey && currentFrames()[view.frame + step]) {
    event.preventDefault();
    show({ frame: view.frame + step });
  }
});

show({});
