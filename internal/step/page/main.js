// The step page: a player, which says what the step did, over the panes that show the state after it.

class Player {
  constructor() {
    this.step = 0;
    /** @type {number[]} */
    this.matches = [];
    const go = (/** @type {number} */ step) => this.go(step);
    this.timeline = new Timeline(go);
    this.panes = { code: new CodePane(go), stack: new StackPane(go), registers: new RegisterPane() };
    this.workspace = new Workspace([
      { id: "code", title: "Code", content: this.panes.code.element, apartFrom: 760, track: "minmax(0, 0.75fr)" },
      { id: "stack", title: "Stack", content: this.panes.stack.element },
      { id: "registers", title: "Registers", content: this.panes.registers.element, apartFrom: 1240, track: "230px" },
    ], "stack", () => this.draw());
    this.search = new SearchBox("Search the steps", (query) => this.find(query), (by) => this.goToMatch(by));
    this.counter = element("span", "counter faint");
    this.story = element("div", "story");
    this.story.ariaLive = "polite";
    this.element = element("section", "panel player", this.controls(), this.search.element, this.timeline.element, this.story);
  }

  controls() {
    const toLine = (/** @type {1 | -1} */ by) => this.go(findStep(this.step, by, startsLine) ?? by * Infinity);
    const out = () => this.go(callAt(this.step).to);
    shortcut(["ArrowRight", "ArrowDown", "j"], "One step forward", () => this.go(this.step + 1));
    shortcut(["ArrowLeft", "ArrowUp", "k"], "One step back", () => this.go(this.step - 1));
    shortcut(["PageDown", "PageUp"], "Ten steps forward or back", (key) => this.go(this.step + (key === "PageDown" ? 10 : -10)));
    shortcut(["]", "["], "The next or previous line of source", (key) => toLine(key === "]" ? 1 : -1));
    shortcut(["o"], "Out: to the return of this call", out);
    shortcut(["Home", "End"], "The start or the end", (key) => this.go(key === "End" ? lastStep : 0));
    return element("div", "controls",
      signButton("⇤", "To the start", () => this.go(0)),
      Object.assign(signButton("←", "One step back", () => this.go(this.step - 1)), { id: "back" }),
      Object.assign(button("control", () => this.go(this.step + 1), "Step →"), { id: "forward", title: "One step forward" }),
      Object.assign(button("control", () => toLine(1), "Line"), { id: "line", title: "To the next line of source" }),
      Object.assign(button("control", out, "Out"), { id: "out", title: "To the return of this call" }),
      signButton("⇥", "To the end", () => this.go(lastStep)),
      this.counter);
  }

  /** @param {number} step */
  go(step) {
    this.show(step);
    setPlace({ step: this.step });
  }

  /** @param {number} step */
  show(step) {
    this.step = Math.max(0, Math.min(Math.round(step), lastStep));
    this.draw();
  }

  draw() {
    fill(this.counter, element("span", "wide-only", "step "), `${this.step.toLocaleString("en")} of ${lastStep.toLocaleString("en")}`);
    this.drawStory();
    this.timeline.draw(this.step);
    for (const pane of Object.values(this.panes)) {
      if (!pane.element.hidden) pane.draw(this.step);
    }
  }

  drawStory() {
    const { step } = this, { file, line } = lineOf(step), { path, lines } = walk.files[file];
    const isLast = step === lastStep, stored = walk.stored[step];
    this.story.classList.toggle("crashed", isLast && walk.end === "crashed");
    fill(this.story,
      element("div", "source-line mono", !!line && fileLabel(path, line), element("span", "", lines?.[line]?.trim())),
      element("div", "told", step > 0 && element("code", "instruction", codeOf(step).text), " ",
        element("span", "sentence", step > 0 ? sentences[step - 1] : "Nothing has run yet. Step → runs the first instruction."), " ",
        isLast && element("span", "ending faint", walk.ending)),
      element("div", "chips mono", stored && element("span", "chip changed stored", stored), ...registerChips(step)));
  }

  /** @param {string} query */
  find(query) {
    const matches = matcher(query);
    this.matches = [];
    for (let step = 1; query && step <= lastStep; step++) {
      const { text, fn } = codeOf(step);
      if (matches(`${text} ${sentences[step - 1]} ${walk.functions[fn].name}`)) this.matches.push(step);
    }
    this.timeline.mark(this.matches);
    return plural(this.matches.length, "step");
  }

  /** @param {1 | -1} by */
  goToMatch(by) {
    const { matches } = this;
    if (matches.length === 0) return undefined;
    const next = by > 0 ? firstWhere(matches.length, (i) => matches[i] > this.step) : firstWhere(matches.length, (i) => matches[i] >= this.step) - 1;
    const index = (next + matches.length) % matches.length;
    this.go(matches[index]);
    return `${(index + 1).toLocaleString("en")} of ${plural(matches.length, "step")}`;
  }
}

function stepHeader() {
  const full = element("div", "full-name mono", walk.function);
  const toggle = button("link", () => {
    full.hidden = !full.hidden;
    toggle.ariaExpanded = String(!full.hidden);
  }, "full name");
  full.hidden = true;
  return pageHeader(
    element("h1", "", nameLabel(walk.title, walk.function)),
    element("div", "about faint", ["Step by step", walk.caller && "called from " + walk.caller, walk.arch].filter(Boolean).join(" · "), " ",
      walk.function !== walk.name && toggle),
    full, ...(walk.warnings ?? []).map((text) => element("div", "warning", text)));
}

if (lastStep === 0) {
  document.body.append(stepHeader(), element("p", "panel nothing", walk.ending));
} else {
  const player = new Player();
  document.body.append(stepHeader(), player.element, player.workspace.element);
  onPlace(() => {
    player.search.restore();
    player.show(placeNumber("step") ?? (walk.end === "crashed" ? lastStep : 0));
  });
}
