// The walk, as html.go writes it. A moment is named by how many steps have been taken, so step n leads to moment n.

/**
 * @typedef {object} StackSlot
 * @property {string} address
 * @property {number} size
 * @property {string} role
 * @property {string} [name]
 * @property {string} [type]
 * @property {string} [value]
 * @property {string} [points_at]
 * @property {string} [target]
 * @property {string} [note]
 *
 * @typedef {object} Code an instruction
 * @property {string} address
 * @property {string} text
 * @property {number} fn
 * @property {number} file is -1 if it was never reached
 * @property {number} line
 * @property {number[]} [registers] those that it names
 *
 * @typedef {{label: string, depth: number, from: number, to: number, result?: string, skipped?: boolean}} Call from and to are moments
 * @typedef {{caller: number, fn: number, call: number, slots: number[]}} Frame the outermost has the caller -1
 *
 * @typedef {object} Walk
 * @property {string} title
 * @property {string} name
 * @property {string} function
 * @property {string} caller
 * @property {string} arch
 * @property {string} end
 * @property {string} ending
 * @property {string[]} [warnings]
 * @property {{name: string, full: string}[]} functions
 * @property {{path: string, lines: Record<string, string> | null}[]} files
 * @property {Code[]} code in order of address
 * @property {Call[]} calls
 * @property {{name: string, since: number[], values: string[]}[]} registers each value, and the moment from which it holds
 * @property {StackSlot[]} slots
 * @property {Frame[]} frames
 * @property {number[]} pcs for each moment, the instruction that is next
 * @property {number[]} stacks for each moment, the innermost frame
 * @property {number[]} bases for each moment, the register that offsets count from
 * @property {string[] | null} sentences one for each step
 * @property {Record<number, string | undefined>} stored by step, the variable that it wrote
 * @property {Record<number, string[] | undefined>} written by step, the addresses of the slots that it wrote
 */

const walk = /** @type {Walk} */ (pageData());
const sentences = walk.sentences ?? [];
const lastStep = sentences.length;

/** The places of three registers among walk.registers. */
const PC = 0, SP = 1, FP = 2;

/** @param {number} step @returns {Code} the instruction that it ran; for the start, the one that is to run */
function codeOf(step) {
  return walk.code[walk.pcs[Math.max(step - 1, 0)]];
}

/** @param {number} step @returns {Code} its instruction or, if the compiler gave that no line, the last before it that has one */
function lineOf(step) {
  const own = codeOf(step);
  for (let earlier = step; earlier > 0 && step - earlier < 100 && codeOf(earlier).fn === own.fn; earlier--) {
    if (codeOf(earlier).line) return codeOf(earlier);
  }
  return own;
}

/** @param {number} register @param {number} moment @returns {string} in hex */
function registerAt(register, moment) {
  if (register === PC) return walk.code[walk.pcs[moment]].address;
  const { since, values } = walk.registers[register];
  return values[firstWhere(since.length, (i) => since[i] > moment) - 1];
}

/** @param {number} register @param {number} step */
function isChangedBy(register, step) {
  return register !== PC && step > 0 && registerAt(register, step) !== registerAt(register, step - 1);
}

/** @param {number} moment @returns {Frame[]} from the outermost */
function framesAt(moment) {
  const frames = [];
  for (let frame = walk.frames[walk.stacks[moment]]; frame; frame = walk.frames[frame.caller]) frames.unshift(frame);
  return frames;
}

/** @param {number} moment @returns {Call} the innermost that is open */
function callAt(moment) {
  return walk.calls[walk.frames[walk.stacks[moment]].call];
}

/** @param {Frame} frame @returns {string} its call, unless a tail call has taken it over */
function frameLabel(frame) {
  const { name } = walk.functions[frame.fn], { label } = walk.calls[frame.call];
  return (label.startsWith(name) ? label : name) || "??";
}

/** @param {number} from @param {1 | -1} by @param {(step: number) => boolean} test @returns {number | undefined} the nearest other step that passes */
function findStep(from, by, test) {
  for (let step = from + by; step >= 1 && step <= lastStep; step += by) {
    if (test(step)) return step;
  }
  return undefined;
}

/** @param {number} step @returns {boolean} whether it is the first of a run of steps on one line */
function startsLine(step) {
  const now = lineOf(step), before = lineOf(step - 1);
  return step === 1 || now.line !== before.line || now.file !== before.file || callAt(step - 1) !== callAt(step - 2);
}
