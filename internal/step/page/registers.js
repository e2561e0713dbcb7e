// The registers: all of them in a pane, and beside the step those that it concerns.

/** The bits of the flags that conditional jumps test. */
const FLAGS = { CF: 0n, ZF: 6n, SF: 7n, OF: 11n };

/** @param {number} register */
function isFlags(register) {
  return walk.registers[register].name.endsWith("flags");
}

/** @param {number} register @param {number} moment @returns {string} the flags that are set, or a small number in decimal */
function registerMeaning(register, moment) {
  const value = BigInt(registerAt(register, moment));
  if (isFlags(register)) return Object.entries(FLAGS).filter(([, bit]) => (value >> bit) & 1n).map(([flag]) => flag).join(" ");
  const signed = BigInt.asIntN(value < 1n << 32n ? 32 : 64, value);
  return register > FP && (signed > 9n && signed < 1n << 22n || signed < 0n && signed > -(1n << 16n)) ? String(signed) : "";
}

class RegisterPane {
  constructor() {
    this.list = scroller("Registers");
    this.element = element("section", "panel registers", element("h2", "", "Registers"), this.list);
  }

  /** @param {number} step */
  draw(step) {
    fill(this.list, element("table", "mono", ...walk.registers.map(({ name }, register) => {
      const changed = isChangedBy(register, step);
      const row = element("tr", changed ? "changed" : "", element("th", "", name), element("td", "", registerAt(register, step)),
        element("td", "faint", registerMeaning(register, step)));
      if (changed) row.title = "was " + registerAt(register, step - 1);
      return row;
    })));
    scrollWithin(this.list, this.list.querySelector(".changed"));
  }
}

/** @param {number} step @returns {HTMLElement[]} the registers that it changed, those that it names, and the stack's */
function registerChips(step) {
  const changed = walk.registers.map((_, register) => register).filter((register) => isChangedBy(register, step));
  const ordered = [...changed.filter((register) => !isFlags(register)), ...changed, ...(codeOf(step).registers ?? []), SP, FP];
  return [...new Set(ordered)].map((register) => {
    const meaning = registerMeaning(register, step);
    return element("span", changed.includes(register) ? "chip changed" : "chip", element("span", "faint", walk.registers[register].name + " "),
      isFlags(register) ? meaning || "clear" : registerAt(register, step), !isFlags(register) && meaning && element("span", "faint", " " + meaning));
  });
}
