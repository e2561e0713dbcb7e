// The page's data, as the html*.go files beside this folder make it.
// Much is an index in one of the tables: in texts, 0 is the empty one.

/**
 * @typedef {number} TextIndex
 * @typedef {{name?: string, type?: TextIndex, value: string, brief?: string, declared?: "below" | "here", parts?: Variable[]}} Variable
 * @typedef {{address: string, text: string, line?: number, current?: boolean}} Instruction
 * @typedef {{args?: number[], locals?: number[], slots?: number[], base?: string, baseName?: string}} Contents
 * @typedef {{start: number, end: number, gist: TextIndex}} Fold
 * @typedef {{calls: number[], folds?: Fold[], start: number, ending?: string}} Stack
 * @typedef {{thread: number, count: number, place: string, activity: string}} Wait
 * @typedef {{isCycle?: boolean, rows: Wait[], more?: number}} Waits
 * @typedef {{start: string, end: string, size: string, kind: string, permissions?: string, path?: string, thread?: number, marks?: string[]}} Region
 * @typedef {{path: string, base: string, id?: string, version?: string, symbols?: string, warning?: string}} LoadedModule
 * @typedef {{address: string, value: string, points_at?: string}} Word
 * @typedef {{expression: string, variable: Variable, pointsAt?: string, origin?: string, words?: Word[], error?: string, marks?: string}} Printed
 */

/**
 * @typedef {object} Slot
 * @property {number} offset
 * @property {number} size
 * @property {string} role
 * @property {string} [name]
 * @property {TextIndex} [type]
 * @property {string} [value]
 * @property {TextIndex} [pointsAt]
 * @property {string} [target]
 * @property {string} [note]
 * @property {string[]} [marks]
 * @property {boolean} [overwritten]
 * @property {boolean} [overflowed]
 */

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {boolean} [isShortened]
 * @property {TextIndex} [file]
 * @property {number} [line]
 * @property {TextIndex} [module]
 * @property {string} [address]
 * @property {boolean} [own]
 * @property {string[]} [tags]
 * @property {number} [skipped]
 * @property {string} [before]
 * @property {string} [after]
 * @property {"quoted" | "newer" | "changed"} [source]
 * @property {boolean} [hasVariables]
 */

/**
 * @typedef {object} Thread
 * @property {number} id
 * @property {string} [name]
 * @property {"crashed" | "deadlocked" | "throw"} [mark]
 * @property {TextIndex} [activity]
 * @property {number} [owner]
 * @property {number} stack
 * @property {TextIndex} [registerNames]
 * @property {string} [registers]
 * @property {Record<number, Contents | undefined>} [contents]
 */

/**
 * @typedef {object} CrashReport
 * @property {string} headline
 * @property {string} [cause]
 * @property {string} [kind]
 * @property {string} [also]
 * @property {string} [subheading]
 * @property {string} [lastWords]
 * @property {string[]} facts
 * @property {string[]} [context]
 * @property {string[]} [notes]
 * @property {Printed[]} [printed]
 * @property {Waits[]} [waits]
 * @property {Thread[]} [threads]
 * @property {number} opening
 * @property {number} [openingFrame]
 * @property {Region[]} [regions]
 * @property {number} [omittedRegions]
 * @property {LoadedModule[]} [modules]
 * @property {string[]} texts
 * @property {Stack[]} stacks
 * @property {Call[] | null} calls
 * @property {Variable[]} variables
 * @property {Slot[]} slots
 * @property {Record<number, TextIndex | undefined>} [signatures]
 * @property {Record<number, {number: number, text: string}[] | undefined>} [sources]
 * @property {Record<number, Instruction[] | undefined>} [listings]
 */

/**
 * One call of one thread, with all that the tables have for it. Its place is its index among the thread's frames.
 * @typedef {Call & {place: number, number: number, call: number, fold?: Fold, contents?: Contents}} Frame
 */

const report = /** @type {CrashReport} */ (pageData());
const threads = report.threads ?? [];
const calls = report.calls ?? [];
const threadsByID = new Map(threads.map((thread) => [thread.id, thread]));

/** @param {TextIndex} [index] */
const textAt = (index = 0) => report.texts[index];

/** @param {number} call */
const callLabel = (call) => nameLabel(calls[call].name, textAt(report.signatures?.[call]));

/** @param {Thread} thread */
const stackOf = (thread) => report.stacks[thread.stack];

/** @param {Thread} thread @returns {Frame[]} innermost first */
function framesOf(thread) {
  const stack = stackOf(thread);
  let number = -1;
  return stack.calls.map((call, place) => ({
    ...calls[call], place, call, number: (number += 1 + (calls[call].skipped ?? 0)),
    fold: stack.folds?.find((fold) => fold.start <= place && place < fold.end), contents: thread.contents?.[place],
  }));
}

/** @typedef {Slot & {address: bigint}} PlacedSlot */

/** @type {WeakMap<Frame, PlacedSlot[]>} */
const placedSlots = new WeakMap();

/** @param {Frame} frame @returns {PlacedSlot[]} from high addresses to low */
function slotsOf(frame) {
  const { slots = [], base = 0 } = frame.contents ?? {};
  const placed = placedSlots.get(frame) ?? slots.map((i) => ({ ...report.slots[i], address: BigInt(base) + BigInt(report.slots[i].offset) }));
  placedSlots.set(frame, placed);
  return placed;
}

/** @param {Call} call @returns {string | undefined} the note that says why its library lacks names or lines */
const noteOn = (call) => report.modules?.find(({ path }) => path === textAt(call.module))?.warning;

/** @param {string} text @returns {string} as in "const Item &" for "const shop::Item &" */
const withoutScopes = (text) => text.replace(/(?:\w+::|\(anonymous namespace\)::)+(?=\w)/g, "");

/** @param {Frame} frame @returns {string} its arguments, without their contents */
function argumentsOf({ contents }) {
  return (contents?.args ?? []).map((i) => report.variables[i]).map((arg) => `${arg.name}=${arg.brief ?? arg.value}`).join(", ");
}

/** @param {Thread} thread */
const titleOf = (thread) => (thread.mark === "throw" ? thread.name ?? "" : `Thread ${thread.id}` + (thread.name ? ` "${thread.name}"` : ""));

/** @param {bigint} address */
const hex = (address) => "0x" + address.toString(16);
