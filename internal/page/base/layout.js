// What every page is laid out with: a header, and panes that stand side by side or share tabs, as the width allows.

/** @param {...Child} children are set beside the buttons that every page has */
function pageHeader(...children) {
  const keys = signButton("?", "Keys", showKeys);
  keys.classList.add("keys-button");
  return element("header", "", element("div", "page-buttons", keys, themeButton()), ...children);
}

/** @param {string} title @param {...Child} children */
function showDialog(title, ...children) {
  const dialog = element("dialog", "", element("div", "title-bar", element("h2", "", title), signButton("×", "Close", () => dialog.close())), ...children);
  dialog.ariaLabel = title;
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Scrolls a box, and nothing around it, until something in it is in view.
 * @param {Element} box
 * @param {Element | null | undefined} target
 * @param {{centre?: boolean}} [options] without centre, it scrolls as little as it can
 */
function scrollWithin(box, target, { centre = false } = {}) {
  if (!target) return;
  const view = box.getBoundingClientRect(), { top, bottom, height } = target.getBoundingClientRect();
  const spare = Math.max(box.clientHeight - height, 0), margin = centre ? spare / 2 : Math.min(spare / 2, 32);
  const toTop = top - margin - view.top, toBottom = bottom + margin - view.top - box.clientHeight;
  box.scrollTop += Math.min(toTop, Math.max(toBottom, 0));
}

/**
 * @typedef {object} Pane
 * @property {string} id names it in the address, as "tab", and its element is "#pane-ID"
 * @property {string} title is on its tab
 * @property {HTMLElement} content
 * @property {number} [apartFrom] the window's width from which it has a column of its own; otherwise it shares the tabs
 * @property {string} [track] the width of that column, as a grid track
 */

/** The main part of a page. */
class Workspace {
  /**
   * @param {Pane[]} panes from left to right
   * @param {string} first the tab that is open at first
   * @param {() => void} [onChange] is called when other panes have come into view
   */
  constructor(panes, first, onChange) {
    this.panes = panes;
    this.first = first;
    this.onChange = onChange;
    this.tabs = element("div", "tabs");
    this.tabs.role = "tablist";
    for (const { id, title, content, apartFrom } of panes) {
      this.tabs.append(Object.assign(button("", () => this.open(id), title), { id: "tab-" + id, role: "tab" }));
      content.id = "pane-" + id;
      content.ariaLabel = title;
      content.classList.add("pane");
      if (apartFrom) matchMedia(`(min-width: ${apartFrom}px)`).addEventListener("change", () => this.open());
    }
    this.roving = new Roving(this.tabs, "button", (tab) => tab.click(), { sideways: true });
    this.element = element("main", "workspace", this.tabs, ...panes.map((pane) => pane.content));
    addEventListener("hashchange", () => this.open());
    this.arrange();
  }

  /** @returns {Pane[]} those that share the tabs at this width */
  tabbed() {
    return this.panes.filter(({ apartFrom }) => !apartFrom || !matchMedia(`(min-width: ${apartFrom}px)`).matches);
  }

  /** Brings a pane into view. @param {string} [id] */
  open(id) {
    if (this.tabbed().some((pane) => pane.id === id)) setPlace({ tab: id === this.first ? undefined : id });
    this.arrange();
    this.onChange?.();
  }

  arrange() {
    const tabbed = this.tabbed(), hasTabs = tabbed.length > 1;
    const open = tabbed.find(({ id }) => id === placeText("tab")) ?? tabbed.find(({ id }) => id === this.first) ?? tabbed[0];
    const columns = this.panes.filter((pane) => pane === tabbed[0] || !tabbed.includes(pane));
    this.element.style.gridTemplateColumns = columns.map((pane) => (hasTabs && pane === tabbed[0] ? undefined : pane.track) ?? "minmax(0, 1fr)").join(" ");
    this.tabs.hidden = !hasTabs;
    this.tabs.style.gridColumn = String(columns.indexOf(tabbed[0]) + 1 || 1);
    this.roving.redraw(() => this.panes.forEach((pane, i) => {
      const shares = tabbed.includes(pane), tab = /** @type {HTMLElement} */ (this.tabs.children[i]);
      tab.hidden = !shares;
      tab.ariaSelected = String(tab.classList.toggle("selected", pane === open));
      pane.content.hidden = shares && pane !== open;
      pane.content.classList.toggle("tabbed", shares && hasTabs);
      pane.content.style.gridColumn = String(columns.indexOf(shares ? tabbed[0] : pane) + 1);
    }));
  }
}
