// Which thread, frame and slot are shown, and how the address says so.

const selection = {
  /** @type {Thread | undefined} */
  thread: undefined,
  /** @type {Frame[]} */
  frames: [],
  /** The place of a frame. */
  place: 0,
  /** The address of a slot, if one is chosen. */
  slot: "",
  /** @type {Set<Fold>} */
  unfolded: new Set(),
};

/** @type {(() => void)[]} */
const selectionListeners = [];

/** @returns {Frame | undefined} */
const selectedFrame = () => selection.frames[selection.place];

/** @param {Frame} frame @returns {Frame} the one that holds the slots of an inlined call */
const ownerOf = (frame) => selection.frames.find((other) => other.place >= frame.place && !other.tags?.includes("inlined")) ?? frame;

/** @param {Frame} frame */
const isFolded = (frame) => !!frame.fold && !selection.unfolded.has(frame.fold);

/** @param {Thread} thread */
const keyOf = (thread) => (thread.mark === "throw" ? "throw" : String(thread.id));

/**
 * @param {Thread | undefined} thread
 * @param {{place?: number, slot?: string, jump?: boolean}} [options] with no place, it is the program's innermost frame
 */
function select(thread, { place, slot = "", jump = false } = {}) {
  if (thread && thread !== selection.thread) Object.assign(selection, { thread, frames: framesOf(thread) });
  Object.assign(selection, { place: place ?? (thread ? openingPlace(thread) : 0), slot });
  const frame = selectedFrame();
  if (frame?.fold) selection.unfolded.add(frame.fold);
  if (thread) {
    const isOpening = thread === threads[report.opening] && selection.place === openingPlace(thread) && !slot;
    setPlace({ thread: isOpening || threads.length === 1 ? undefined : keyOf(thread), frame: isOpening ? undefined : frame?.number, slot }, { jump });
  }
  redraw();
}

function redraw() {
  for (const listener of selectionListeners) listener();
}

/** @param {Thread} thread */
function openingPlace(thread) {
  const asked = thread === threads[report.opening] ? framesOf(thread).find((frame) => frame.number === report.openingFrame) : undefined;
  return asked?.place ?? stackOf(thread).start;
}

/** Moves to the caller or the callee, past what is folded. @param {1 | -1} by */
function stepFrame(by) {
  const shown = selection.frames.filter((frame) => !isFolded(frame) || frame.place === selection.place);
  const next = shown[shown.findIndex((frame) => frame.place === selection.place) + by] ?? selection.frames[selection.place + by];
  if (next) select(selection.thread, { place: next.place });
}

function selectFromAddress() {
  const thread = threads.find((other) => keyOf(other) === placeText("thread")) ?? threads[report.opening];
  const frame = thread && framesOf(thread).find(({ number }) => number === placeNumber("frame"));
  select(thread, { place: frame?.place, slot: placeText("slot") });
}
