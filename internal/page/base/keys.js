// The keyboard. Arrow keys belong to whatever has the focus, so a pane that scrolls keeps them.

/** @type {{keys: string[], meaning: string, action?: (key: string) => void}[]} */
const shortcuts = [];

/**
 * Binds keys for the whole page, and lists them under "?". With no action, they are only listed.
 * @param {string[]} keys as KeyboardEvent names them
 * @param {string} meaning
 * @param {(key: string) => void} [action]
 */
function shortcut(keys, meaning, action) {
  shortcuts.push({ keys, meaning, action });
}

/** @param {KeyboardEvent} event @returns {boolean} whether the browser or another listener has a use for it */
function isTaken(event) {
  return event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
}

/** @param {EventTarget | null} target @param {string} key @returns {boolean} whether the key types into it, or scrolls a box around it */
function needsKey(target, key) {
  if (!(target instanceof Element)) return false;
  if (target.matches("textarea, select, input:not([type=checkbox], [type=range]), dialog, dialog *")) return true;
  const sideways = key === "ArrowLeft" || key === "ArrowRight";
  if (!/^(Arrow|Page|Home$|End$)/.test(key)) return false;
  for (let box = /** @type {Element | null} */ (target); box && box !== document.body; box = box.parentElement) {
    const overflows = sideways ? box.scrollWidth > box.clientWidth : box.scrollHeight > box.clientHeight;
    if (overflows && /auto|scroll/.test(getComputedStyle(box)[sideways ? "overflowX" : "overflowY"])) return true;
  }
  return false;
}

document.addEventListener("keydown", (event) => {
  const action = shortcuts.find(({ keys, action }) => action && keys.includes(event.key))?.action;
  if (action && !isTaken(event) && !needsKey(event.target, event.key)) {
    event.preventDefault();
    action(event.key);
  }
});

function showKeys() {
  /** @type {Record<string, string | undefined>} */
  const signs = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
  showDialog("Keys", element("table", "keys", ...shortcuts.map(({ keys, meaning }) =>
    element("tr", "", element("th", "", ...keys.map((key) => element("kbd", "", signs[key] ?? key))), element("td", "", meaning)))));
}

shortcut(["?"], "List these keys", showKeys);

/** The items of a list, as one stop for Tab within which arrows move. The items may be redrawn at any time. */
class Roving {
  /**
   * @param {HTMLElement} list
   * @param {string} selector matches its items
   * @param {(item: HTMLElement) => void} [onMove] is called when a key has moved the focus
   * @param {{sideways?: boolean}} [options]
   */
  constructor(list, selector, onMove, { sideways = false } = {}) {
    this.list = list;
    this.selector = selector;
    const [back, forward] = sideways ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"];
    list.addEventListener("keydown", (event) => {
      const item = event.target;
      if (isTaken(event) || !(item instanceof HTMLElement) || !item.matches(selector)) return;
      if (event.key === "Enter" && !item.matches("button, a, summary")) item.click();
      const by = { [back]: -1, [forward]: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
      if (!by) return;
      event.preventDefault();
      const items = this.items().filter((other) => other.checkVisibility());
      const next = items[Math.max(0, Math.min(items.indexOf(item) + by, items.length - 1))];
      this.rest(next);
      next.focus({ preventScroll: true });
      next.scrollIntoView({ block: "nearest" });
      onMove?.(next);
    });
  }

  /** @returns {HTMLElement[]} */
  items() {
    return Array.from(this.list.querySelectorAll(this.selector));
  }

  /** Makes an item, or else the first, the one that Tab stops at. @param {Element | null} [stop] */
  rest(stop) {
    this.items().forEach((item, i) => (item.tabIndex = (stop ? item === stop : i === 0) ? 0 : -1));
  }

  /**
   * Redraws the list, and rests on the item that is then .selected. If the focus was in the list, it follows.
   * @param {() => void} draw
   */
  redraw(draw) {
    const hadFocus = this.list.contains(document.activeElement);
    draw();
    const items = this.items(), selected = items.findLast((item) => item.classList.contains("selected"));
    for (const item of items) item.ariaCurrent = item === selected ? "true" : null;
    this.rest(selected);
    if (hadFocus) selected?.focus({ preventScroll: true });
  }
}
