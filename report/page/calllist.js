// One thread's calls, innermost first, with each run of library frames folded into a row.

const callHeading = element("div", "call-heading");
const callList = element("div", "frame-list");
const callRoving = new Roving(callList, ".frame, .fold", (row) => row.dataset.place && select(selection.thread, { place: Number(row.dataset.place) }));

/** @param {string | undefined} text */
const aside = (text) => !!text && element("p", "aside", text);

/** @param {Frame} frame */
const tagsOf = (frame) => (frame.tags ?? []).map((word) => tag(word));

/** @param {Fold} fold @returns {string} as in "#3–10" */
const rangeOf = (fold) => `#${selection.frames[fold.start].number}–${selection.frames[fold.end - 1].number}`;

/** @param {Frame} frame */
function frameRow(frame) {
  const row = element("button", "frame", element("span", "number", "#" + frame.number),
    element("span", "line", callLabel(frame.call), ...tagsOf(frame)),
    element("span", "line minor mono", frame.line ? fileLabel(textAt(frame.file), frame.line) : element("span", "cut", frame.address),
      element("span", "value cut yields", argumentsOf(frame))));
  row.addEventListener("click", () => {
    select(selection.thread, { place: frame.place });
    if (workspace.tabbed().some((pane) => pane.id === "calls")) workspace.open("frame");
  });
  row.id = "frame-" + frame.number;
  row.dataset.place = String(frame.place);
  row.classList.toggle("selected", frame.place === selection.place);
  row.classList.toggle("library", !frame.own);
  row.classList.toggle("in-fold", !!frame.fold);
  row.classList.toggle("match", !!finder.calls[frame.call]);
  return row;
}

/** @param {Fold} fold */
function foldRow(fold) {
  const isOpen = selection.unfolded.has(fold), id = "fold-" + fold.start;
  const row = button("fold", () => {
    if (!selection.unfolded.delete(fold)) selection.unfolded.add(fold);
    drawCalls();
    drawStack();
    document.getElementById(id)?.focus({ preventScroll: true });
  }, element("span", "opener", rangeOf(fold)), element("span", "gist", textAt(fold.gist)));
  Object.assign(row, { id, ariaExpanded: String(isOpen), title: plural(fold.end - fold.start, "library frame") });
  row.classList.toggle("match", !isOpen && selection.frames.slice(fold.start, fold.end).some((frame) => finder.calls[frame.call]));
  return row;
}

function drawCalls() {
  const { thread, frames } = selection;
  if (!thread) return;
  fill(callHeading,
    element("div", "title-bar", element("b", "cut", titleOf(thread)), copyButton("Copy", stackText)),
    !!thread.activity && element("p", "activity faint", ...activityOf(thread)));
  callRoving.redraw(() => fill(callList, ...frames.flatMap((frame) => [
    frame.fold?.start === frame.place && foldRow(frame.fold),
    !isFolded(frame) && aside(frame.before), !isFolded(frame) && frameRow(frame), aside(frame.after),
  ]), aside(stackOf(thread).ending)));
}

/** @returns {string} the selected thread's stack, for pasting into a message */
function stackText() {
  const { thread, frames } = selection;
  if (!thread) return "";
  const width = String(frames.at(-1)?.number).length + 3;
  /** @param {string | undefined} text */
  const remark = (text) => (text ? [" ".repeat(width) + "... " + text] : []);
  const lines = frames.flatMap((frame) => {
    const args = argumentsOf(frame), where = frame.line ? `${textAt(frame.file)}:${frame.line}` : frame.address;
    const line = [frame.name + (args && ` (${args})`), where, ...(frame.tags ?? [])].filter(Boolean).join("  ");
    return [...remark(frame.before), ("#" + frame.number).padEnd(width) + line, ...remark(frame.after)];
  });
  return [`${report.headline} ${report.cause ?? ""}`, "", `${titleOf(thread)} ${textAt(thread.activity)}`, ...lines, ...remark(stackOf(thread).ending)]
    .map((line) => clean(line.trimEnd()) + "\n").join("");
}
