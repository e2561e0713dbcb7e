// The calls along the steps, each under its caller. It is also the slider that picks a step.

class Timeline {
  /** @param {(step: number) => void} go */
  constructor(go) {
    this.step = 0;
    /** @type {number[]} the steps that the search has found */
    this.matches = [];
    this.rows = walk.calls.reduce((most, call) => Math.max(most, call.depth + 1), 2);
    this.canvas = element("canvas", "");
    this.cursor = element("i", "cursor");
    this.element = element("div", "timeline", this.canvas, this.cursor);
    Object.assign(this.element, { tabIndex: 0, role: "slider", ariaLabel: "Step", ariaValueMin: "0", ariaValueMax: String(lastStep) });
    this.element.style.setProperty("--rows", String(this.rows));
    /** @param {PointerEvent} event */
    const scrub = (event) => event.buttons === 1 && go(Math.ceil((lastStep * (event.clientX - this.canvas.getBoundingClientRect().left)) / this.canvas.clientWidth));
    this.element.addEventListener("pointermove", scrub);
    this.element.addEventListener("pointerdown", (event) => {
      this.element.setPointerCapture(event.pointerId);
      scrub(event);
    });
    new ResizeObserver(() => this.paint()).observe(this.element);
    onThemeChange(() => this.paint());
  }

  /** @param {number} step */
  draw(step) {
    this.element.ariaValueNow = String(step);
    this.cursor.style.left = `${(100 * Math.max(step - 1, 0)) / lastStep}%`;
    this.cursor.style.width = step ? `${100 / lastStep}%` : "0";
  }

  /** @param {number[]} matches */
  mark(matches) {
    this.matches = matches;
    this.paint();
  }

  paint() {
    const { pen, width, height, colour } = startPainting(this.canvas);
    const scale = width / lastStep, strip = 6, row = (height - strip) / this.rows, gap = row > 5 ? 1 : 0;
    const [caller, followed, skipped, ink] = ["--raised", "--followed", "--skipped", "--text"].map(colour);
    /** For each row, how far it has been painted. */
    const painted = Array(this.rows).fill(-1);
    for (const call of walk.calls) {
      const left = call.from * scale, size = Math.max((call.to - call.from) * scale - 1, 1);
      if (left + size < painted[call.depth] + 0.5) continue;
      painted[call.depth] = left + size;
      pen.fillStyle = call.skipped ? skipped : call.depth ? followed : caller;
      pen.fillRect(left, call.depth * row, size, row - gap);
      pen.fillStyle = ink;
      if (row >= 11) paintLabel(pen, [call.result ? `${call.label} = ${call.result}` : call.label, call.label], left, (call.depth + 0.5) * row, size);
    }
    pen.fillStyle = colour("--found");
    for (const x of new Set(this.matches.map((step) => Math.floor((step - 1) * scale)))) pen.fillRect(x, height - strip + 1, Math.max(scale - 1, 2), strip);
  }
}
