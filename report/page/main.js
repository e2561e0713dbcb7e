const hasThreads = threads.length > 1;
const searchBox = new SearchBox(hasThreads ? "Find a thread or function" : "Find a function", search, stepMatch, () => workspace.open("calls"));

const workspace = new Workspace([
  {
    id: "calls", title: hasThreads ? "Threads" : "Calls", apartFrom: 760, track: "minmax(290px, min(26%, 440px))",
    content: element("nav", "panel column", searchBox.element, hasThreads && threadList, callHeading, callList),
  },
  { id: "frame", title: "Frame", apartFrom: 1280, content: framePane, track: "minmax(0, 1.12fr)" },
  { id: "stack", title: "Stack memory", content: stackPane },
  { id: "process", title: "Process", content: processPane },
], "frame", revealSelection);

function revealSelection() {
  drawProcess();
  scrollWithin(threadList, threadList.querySelector(".selected"));
  scrollWithin(callList, callList.querySelector(".selected"));
  scrollWithin(sourceBox, sourceBox.querySelector(".current"), { centre: true });
  scrollWithin(stackColumn, stackColumn.querySelector(".slot.selected") ?? stackColumn.querySelector(".box.selected"));
}

selectionListeners.push(drawThreads, drawCalls, drawFrame, drawStack, revealSelection);
shortcut(["j", "ArrowDown"], "The frame that called this one", () => stepFrame(1));
shortcut(["k", "ArrowUp"], "The frame that this one called", () => stepFrame(-1));
if (hasThreads) shortcut(["]", "["], "Next and previous thread", (key) => stepThread(key === "]" ? 1 : -1));
shortcut(["Enter"], "Open or close library frames, a group of threads, or a value");
shortcut(["ArrowRight"], "On a slot, follow its pointer");

document.body.append(headline(), workspace.element);
onPlace(() => {
  selectFromAddress();
  searchBox.restore();
});
