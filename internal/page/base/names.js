// Names of functions and files. Where room is short, they give up what matters least.

/**
 * Shows a name on one line. Its outer scopes are cut first, and the function's own name last.
 * @param {string} short
 * @param {string} [full] shows on hovering
 */
function nameLabel(short, full) {
  const start = ownNameStart(short), split = start > 2 ? start : 0;
  const made = element("span", "name-label", split > 0 && element("span", "scope", element("bdi", "", short.slice(0, split))), element("span", "own-name", short.slice(split)));
  made.title = clean(full || short);
  return made;
}

/** @param {string} name @returns {number} where its last "::" outside brackets is; a lambda or closure keeps its function */
function ownNameStart(name) {
  let depth = 0, start = 0;
  for (let i = 0; i < name.length && !name.startsWith("operator", i); i++) {
    if ("<({[".includes(name[i])) depth++;
    else if (">)}]".includes(name[i])) depth--;
    else if (depth === 0 && name.startsWith("::", i) && name[i + 2] !== "{") start = i;
  }
  return start;
}

/**
 * Shows a short name whole, with a button that opens the full one under it.
 * @param {string} short
 * @param {string | undefined} full
 * @param {...Child} beside
 */
function nameHeading(short, full, ...beside) {
  const whole = element("div", "full-name mono", full);
  const toggle = button("link", () => {
    whole.hidden = !whole.hidden;
    toggle.ariaExpanded = String(!whole.hidden);
  }, "full name");
  whole.hidden = true;
  toggle.ariaExpanded = "false";
  return element("div", "name-heading", element("h3", "", short), ...beside, !!full && full !== short && toggle, whole);
}

/**
 * Shows "file:line" on one line. The file's name is cut before the line is.
 * @param {string} path
 * @param {number} [line]
 */
function fileLabel(path, line) {
  const made = element("span", "file-label", element("span", "", path.split(/[/\\]/).pop()), !!line && element("span", "", ":" + line));
  made.title = clean(path);
  return made;
}
