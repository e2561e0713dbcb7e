// The stack: each frame's slots, from high addresses to low. A slot opens to say all that is known of it.

/** @type {Record<string, string | undefined>} */
const ROLE_MEANINGS = {
  "argument": "An argument of this call.",
  "local": "A local variable. Until it is set, it holds what an earlier call left.",
  "return-address": "Where this call returns to. The call instruction pushed it.",
  "saved-register": "The caller's value of this register, which is put back before the return.",
  "canary": "A secret that is checked before the return, to detect an overflow.",
  "padding": "Unused bytes, which keep the next variable aligned.",
  "unknown": "Nothing names this: it is a temporary, an argument on its way, or unused.",
};

class StackPane {
  /** @param {(step: number) => void} go */
  constructor(go) {
    this.go = go;
    this.step = 0;
    /** The address of the slot that the keyboard is on, and of the one that is open. */
    this.selected = this.opened = "";
    /** @type {Set<number>} the waiting calls whose unnamed slots the reader has asked for */
    this.unfolded = new Set();
    this.list = element("div", "scroller slots");
    this.roving = new Roving(this.list, ".slot", (row) => (this.selected = row.dataset.address ?? ""));
    this.element = element("section", "panel stack", element("h2", "", "The stack, from high addresses to low"), this.list);
  }

  /** @param {number} step */
  draw(step) {
    this.step = step;
    this.redraw();
    scrollWithin(this.list, this.list.lastElementChild);
    scrollWithin(this.list, Array.from(this.list.querySelectorAll(".changed")).pop());
  }

  redraw() {
    const frames = framesAt(this.step), shown = frames.map((frame) => this.slotsOf(frame, frame === frames.at(-1))), slots = shown.flat();
    const selected = slots.find((slot) => slot.address === this.selected) ?? slots.at(-1);
    const target = slots.find((slot) => slot.address === this.opened)?.target;
    const inRedZone = slots.some((slot) => this.isBelow(slot));
    this.roving.redraw(() => fill(this.list,
      ...frames.map((frame, i) => element("div", frame === frames.at(-1) ? "frame running" : "frame", this.heading(frame, frame.slots.length - shown[i].length),
        ...shown[i].flatMap((slot) => [this.row(slot, slot === selected, !!target && holds(slot, target)), slot.address === this.opened && this.details(slot)]))),
      element("p", "end faint", inRedZone
        ? `The dashed slots are below ${walk.registers[SP].name}. A function that calls nothing may use this red zone without reserving it.`
        : "↓ the stack grows down, to low addresses")));
  }

  /** A frame that waits for a callee shows only what has a name, so that more frames fit. @param {Frame} frame @param {boolean} running */
  slotsOf(frame, running) {
    const isWhole = running || this.unfolded.has(frame.call);
    return frame.slots.map((slot) => walk.slots[slot]).filter((slot) => isWhole || this.isWritten(slot, this.step) || !["unknown", "padding"].includes(slot.role));
  }

  /** @param {Frame} frame @param {number} folded how many of its slots are left out */
  heading(frame, folded) {
    const unfold = () => {
      this.unfolded.add(frame.call);
      this.selected = walk.slots[frame.slots[0]].address;
      this.redraw();
    };
    return element("div", "frame-name", nameLabel(frameLabel(frame), walk.functions[frame.fn].full),
      walk.calls[frame.call].depth === 0 && element("span", "faint", "the caller"), folded > 0 && button("link", unfold, `+${folded} unnamed`));
  }

  /** @param {StackSlot} slot @param {number} step */
  isWritten(slot, step) {
    return walk.written[step]?.includes(slot.address) ?? false;
  }

  /** @param {StackSlot} slot */
  isBelow(slot) {
    return BigInt(slot.address) + BigInt(slot.size) <= BigInt(registerAt(SP, this.step));
  }

  /** @param {StackSlot} slot @param {boolean} selected @param {boolean} pointedAt */
  row(slot, selected, pointedAt) {
    const base = walk.bases[this.step], offset = BigInt(slot.address) - BigInt(registerAt(base, this.step));
    const marks = [FP, SP].filter((register) => holds(slot, registerAt(register, this.step)));
    const changed = this.isWritten(slot, this.step);
    // What an unnamed slot points at is left over from earlier calls, as a rule.
    const pointsAt = (slot.role !== "unknown" || changed) && slot.points_at;
    const row = button("slot role-" + slot.role, () => this.toggle(slot),
      element("span", "marks", ...marks.map((register) => element("span", "register-mark", walk.registers[register].name + " →"))),
      element("span", "address faint", "…" + slot.address.slice(-4)),
      element("span", "offset", walk.registers[base].name + (offset < 0 ? "" : "+") + offset),
      element("span", "role",
        element("span", slot.name && slot.role !== "saved-register" ? "kind" : "", slot.name ? slot.role.split("-")[0] + " " : slot.role.replace("-", " ").replace("unknown", "")),
        slot.name && element("b", "", slot.name)),
      element("span", "contents", element("span", pointsAt ? "pointer" : "", slot.value ?? plural(slot.size, "byte")), pointsAt && element("span", "faint", " → " + pointsAt)));
    row.dataset.address = slot.address;
    row.ariaExpanded = String(slot.address === this.opened);
    for (const [name, on] of Object.entries({ changed, selected, "pointed-at": pointedAt, below: this.isBelow(slot) })) row.classList.toggle(name, on);
    return row;
  }

  /** @param {StackSlot} slot */
  toggle(slot) {
    this.selected = slot.address;
    this.opened = this.opened === slot.address ? "" : slot.address;
    this.redraw();
    scrollWithin(this.list, this.list.querySelector(".details"));
  }

  /** @param {StackSlot} slot */
  details(slot) {
    const writes = (/** @type {number} */ step) => this.isWritten(slot, step);
    /** @param {string} label @param {number | undefined} step */
    const link = (label, step) => !!step && button("link", () => this.go(step), `${label} step ${step}`);
    return element("div", "details",
      element("div", "", slot.type && element("b", "", slot.type + " "), `${plural(slot.size, "byte")} at ${slot.address}`, slot.note && ", " + slot.note),
      slot.value && element("div", "value", slot.value, slot.points_at && " → " + slot.points_at),
      element("p", "faint", ROLE_MEANINGS[slot.role]),
      element("p", "writes", link("Last written in", findStep(this.step + 1, -1, writes)), link("Next written in", findStep(this.step, 1, writes))));
  }
}

/** @param {StackSlot} slot @param {string} address */
function holds(slot, address) {
  const offset = BigInt(address) - BigInt(slot.address);
  return offset >= 0 && offset < slot.size;
}
