// The source and the instructions. Each marks what the step ran, and a click on a row goes to when that next runs.

/** How many rows a listing has on each side of the marked one. */
const LISTED = 80;

class CodePane {
  /** @param {(step: number) => void} go */
  constructor(go) {
    this.go = go;
    this.step = 0;
    this.file = element("h2", "file");
    this.source = scroller("Source");
    this.instructions = scroller("Instructions");
    this.element = element("div", "code",
      element("section", "panel source", this.file, this.source),
      element("section", "panel instructions", element("h2", "", "Instructions"), this.instructions));
  }

  /** @param {number} step */
  draw(step) {
    this.step = step;
    this.drawSource(lineOf(step));
    this.drawInstructions(codeOf(step));
    scrollWithin(this.source, this.source.querySelector(".current"));
    scrollWithin(this.instructions, this.instructions.querySelector(".register-mark"));
    scrollWithin(this.instructions, this.instructions.querySelector(".current"));
  }

  /** @param {HTMLElement} row @param {(code: Code) => boolean} isIts */
  leadsTo(row, isIts) {
    row.addEventListener("click", () => {
      const runs = (/** @type {number} */ step) => isIts(codeOf(step));
      const next = findStep(this.step, 1, runs) ?? findStep(0, 1, runs);
      if (next && getSelection()?.isCollapsed) this.go(next);
    });
    return row;
  }

  /** @param {Code} now */
  drawSource(now) {
    const { path, lines } = walk.files[now.file];
    fill(this.file, path ? fileLabel(path) : "Source");
    if (lines?.[now.line] === undefined) {
      const why = now.line ? `Line ${now.line} of ${path} cannot be shown. If the file has moved, \`--source-map\` finds it.` : "This code has no line. Build with `-g` to see its source.";
      fill(this.source, element("p", "faint", ...withCode(why)));
      return;
    }
    const numbers = Object.keys(lines).map(Number).filter((number) => Math.abs(number - now.line) <= LISTED);
    fill(this.source, element("table", "listing", ...numbers.map((number, i) => {
      const row = element("tr", number === now.line ? "current" : "", element("td", "number", String(number)), element("td", "", lines[number]));
      row.classList.toggle("after-gap", i > 0 && numbers[i - 1] !== number - 1);
      return this.leadsTo(row, (code) => code.file === now.file && code.line === number);
    })));
  }

  /** @param {Code} now */
  drawInstructions(now) {
    const at = walk.pcs[Math.max(this.step - 1, 0)], next = walk.code[walk.pcs[this.step]];
    const listed = walk.code.slice(Math.max(at - LISTED, 0), at + LISTED);
    fill(this.instructions, element("table", "listing", ...listed.flatMap((code, i) => {
      const row = element("tr", code === now && this.step > 0 ? "current" : code.file < 0 ? "faint" : "",
        element("td", "number", code.address.slice(-4)),
        element("td", "number line", !!code.line && code.line !== listed[i - 1]?.line && ":" + code.line),
        element("td", "", code.text, code === next && element("span", "register-mark", "← " + walk.registers[PC].name)));
      this.leadsTo(row, (other) => other === code);
      if (code.fn === listed[i - 1]?.fn) return [row];
      const { name, full } = walk.functions[code.fn];
      return [element("tr", "", Object.assign(element("th", "", nameLabel(name || "??", full)), { colSpan: 3 })), row];
    })));
  }
}

/** Makes a box that the keyboard can scroll. @param {string} label */
function scroller(label) {
  return Object.assign(element("div", "scroller"), { tabIndex: 0, role: "group", ariaLabel: label });
}
