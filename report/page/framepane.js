// One frame: its name, its source, its variables and its instructions.

const frameHeading = element("div", "heading");
const sourceBox = element("div", "source");
const frameBody = element("div", "frame-body");
const frameScroller = element("div", "frame-scroller", sourceBox, frameBody);
const framePane = element("section", "panel column detail",
  element("div", "frame-top", frameHeading,
    signButton("↑", "The frame that this one called", () => stepFrame(-1)), signButton("↓", "The frame that called this one", () => stepFrame(1))),
  frameScroller);
frameScroller.tabIndex = sourceBox.tabIndex = 0;

/** The titles of the sections that the reader has opened. @type {Set<string>} */
const openSections = new Set();
/** @type {Frame | undefined} */
let drawnFrame;

/** @param {{number: string, text: string, current: boolean, note?: string}[]} lines */
function listing(lines) {
  return element("table", "listing", ...lines.map(({ number, text, current, note }) =>
    element("tr", current ? "current" : "", element("td", "number", number), element("td", "", text), note !== undefined && element("td", "number", note))));
}

/** @param {Frame} frame @returns {string} how to get what the page had no room for */
function howToInclude(frame) {
  const { thread } = selection;
  if (!thread || thread.mark === "throw") return "";
  return ` \`--thread ${thread.id} --frame ${frame.number}\` puts this frame in, and \`--locals --anatomy\` every frame.`;
}

/** @param {Frame} frame @returns {string} */
function whyNoSource(frame) {
  if (frame.source === "changed") return "The file at this path is not the one that was compiled, so it is not quoted. `--source-map OLD=NEW` says where that one is.";
  if (frame.source) return "The page had no room for this source." + howToInclude(frame);
  if (!frame.line && frame.tags?.includes("inferred") && frame.file) return "Only the function is known, as several of its calls would fit.";
  if (!frame.module && !frame.line) return "This address is in no program or library.";
  if (!frame.line) return noteOn(frame) ?? "No debug info gives a line for this code.";
  if (!frame.own) return "This is a library's code, so its source is not quoted.";
  return "This source file was not found when the page was written. `--source-map OLD=NEW` says where it has moved.";
}

/** @param {Frame} frame */
function drawSource(frame) {
  const lines = frame.source && report.sources?.[frame.call];
  if (!lines) return fill(sourceBox, element("p", "missing", ...withCode(whyNoSource(frame))));
  const indent = Math.min(...lines.filter(({ text }) => text.trim()).map(({ text }) => text.search(/\S/)));
  const table = listing(lines.map(({ number, text }) => ({ number: String(number), text: text.slice(indent), current: number === frame.line })));
  // A line that wraps goes on a little deeper than it began.
  lines.forEach(({ text }, i) => table.rows[i].style.setProperty("--hang", `min(${text.search(/\S|$/) - indent + 2}ch, 30cqw)`));
  fill(sourceBox, table);
}

/** @param {Frame} frame @returns {Child[]} */
function variablesOf(frame) {
  const { contents, hasVariables } = frame;
  const [args, locals] = [contents?.args, contents?.locals].map((indexes = []) => indexes.map((i) => report.variables[i]));
  let missing = "";
  if (!hasVariables) missing = frame.own && frame.line ? "No debug info describes this function's variables here." : "";
  else if (!contents?.locals) missing = `This frame's ${contents ? "locals" : "variables"} are left out, to keep the page small.` + howToInclude(frame);
  else if (args.length + locals.length === 0) missing = "No variable is in scope here.";
  return [
    variableSection("Arguments", args), variableSection("Locals", locals),
    !!missing && element("p", "missing", ...withCode(missing)), ...variableLegend([...args, ...locals]),
  ];
}

/** Makes a section that stays open or closed from frame to frame. @param {string} title @param {HTMLElement} content */
function foldedSection(title, content) {
  const section = element("details", "section", element("summary", "", element("h2", "", title)), element("div", "sideways", content));
  section.open = openSections.has(title);
  section.addEventListener("toggle", () => (section.open ? openSections.add(title) : openSections.delete(title)));
  return section;
}

/** @param {Frame} frame */
function instructionsOf(frame) {
  const instructions = report.listings?.[ownerOf(frame).call];
  if (!instructions) return undefined;
  const lines = listing(instructions.map(({ address, text, current, line }, i) => ({
    number: address, text, current: !!current, note: line && line !== instructions[i - 1]?.line ? "line " + line : "",
  })));
  // Without source, the instructions are all that there is to see.
  return frame.source ? foldedSection("Instructions", lines) : element("section", "section", element("h2", "", "Instructions"), element("div", "sideways", lines));
}

/** @param {Thread} thread */
function registersOf({ registers, registerNames }) {
  const names = textAt(registerNames).split(" ");
  return !!registers && foldedSection("Registers, where the thread stopped", element("div", "registers mono",
    ...registers.split(" ").map((value, i) => element("div", "", element("span", "faint", names[i]), "0x" + value))));
}

/** Gives a frame's whole path, of which the folders are cut first. @param {Frame} frame */
function whereLine({ file, line, address }) {
  const path = textAt(file), folders = path.replace(/[^/\\]*$/, "");
  const where = line ? [element("span", "cut", folders), fileLabel(path, line)] : [element("span", "cut", address ?? path)];
  return element("div", "where faint mono", ...where);
}

function drawFrame() {
  const frame = selectedFrame(), { thread } = selection;
  if (frame && frame === drawnFrame) return;
  drawnFrame = frame;
  frameScroller.scrollTop = 0;
  if (!frame || !thread) {
    fill(frameHeading, element("p", "faint", "There are no frames."));
    fill(sourceBox);
    return fill(frameBody, thread && registersOf(thread));
  }
  fill(frameHeading,
    nameHeading(`#${frame.number}\u00a0${frame.name}`, frame.isShortened ? textAt(report.signatures?.[frame.call]) || "The page had no room for it." : undefined),
    whereLine(frame), threads.length > 1 && element("div", "of-thread faint cut", titleOf(thread)),
    ...(frame.tags ?? []).map((word) => definition(tag(word), tagMeanings[word])),
    frame.source === "newer" && definition(tag("newer than the build"), "These lines may not be those that ran."));
  drawSource(frame);
  fill(frameBody, ...variablesOf(frame), instructionsOf(frame), registersOf(thread));
}
