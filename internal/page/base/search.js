// Searching. A query is words, all of which must be found, in any case. "/" goes to the box.

/** @param {string} query @returns {(text: string) => boolean} */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}

/** A search box that keeps its query in the address, as "q". A page has at most one. */
class SearchBox {
  /**
   * @param {string} label
   * @param {(query: string) => string} search shows the matches, and says how many there are
   * @param {(by: 1 | -1) => string | void} step goes to the next or previous, and may say which that is
   * @param {() => void} [uncover] brings the box into view, if it is in a tab
   */
  constructor(label, search, step, uncover) {
    this.search = search;
    this.input = element("input", "control");
    this.found = element("span", "found faint");
    /** @param {1 | -1} by */
    const go = (by) => {
      const said = this.query && step(by);
      if (said) fill(this.found, said);
    };
    this.results = element("span", "results", this.found, signButton("↑", "Previous match", () => go(-1)), signButton("↓", "Next match", () => go(1)));
    this.element = element("div", "search", this.input, this.results);
    this.results.hidden = true;
    this.found.ariaLive = "polite";
    Object.assign(this.input, { type: "search", placeholder: label, ariaLabel: label, spellcheck: false, autocapitalize: "off" });
    this.input.addEventListener("input", () => this.set(this.input.value));
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") go(event.shiftKey ? -1 : 1);
      else if (event.key === "Escape" && this.input.value) this.set("");
      else if (event.key === "Escape") this.input.blur();
      else return;
      event.preventDefault();
    });
    shortcut(["/"], label, () => {
      uncover?.();
      this.input.focus();
      this.input.select();
    });
    shortcut(["n", "N"], "Next and previous match; in the box, Enter and Shift+Enter", (key) => go(key === "n" ? 1 : -1));
  }

  get query() {
    return this.input.value.trim();
  }

  /** @param {string} text */
  set(text) {
    if (this.input.value !== text) this.input.value = text;
    setPlace({ q: this.query });
    this.results.hidden = !this.query;
    fill(this.found, this.search(this.query));
  }

  /** Searches for what the address says. */
  restore() {
    if (placeText("q") !== this.query) this.set(placeText("q"));
  }
}
