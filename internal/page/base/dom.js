// Making elements. Nothing here, or in any page, parses text as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @returns {unknown} what the page was written with */
function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

/**
 * Writes as an escape whatever could hide or reorder the text around it.
 * @param {string} text
 */
function clean(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}

/**
 * Makes an element. A string among its children is always text, and what is falsy is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  for (const child of children) {
    if (child) made.append(typeof child === "string" ? clean(child) : child);
  }
  return made;
}

/**
 * Makes a titled box.
 * @param {string} title
 * @param {...Child} children
 */
function panel(title, ...children) {
  return element("section", "panel", element("h2", "", title), ...children);
}

/**
 * @param {string} classes
 * @param {() => void} action
 * @param {...Child} children
 */
function button(classes, action, ...children) {
  const made = element("button", classes, ...children);
  made.addEventListener("click", action);
  return made;
}

/**
 * Makes a button that shows only a sign, and so needs a label.
 * @param {string} sign
 * @param {string} label
 * @param {() => void} action
 */
function signButton(sign, label, action) {
  const made = button("control sign", action, sign);
  made.title = made.ariaLabel = label;
  return made;
}

/** @param {string} label @param {() => string} text */
function copyButton(label, text) {
  const made = button("control", async () => {
    try {
      await navigator.clipboard.writeText(text());
      made.textContent = "Copied";
      setTimeout(() => (made.textContent = label), 1500);
    } catch {
      // The clipboard is closed to a page that is served without TLS, or framed.
      const copy = element("textarea", "mono");
      Object.assign(copy, { value: text(), readOnly: true, ariaLabel: label });
      showDialog("Copy this text", copy);
      copy.select();
    }
  }, label);
  return made;
}

/** @param {Element} parent @param {...Child} children take the place of those that it has */
function fill(parent, ...children) {
  parent.replaceChildren(...element("div", "", ...children).childNodes);
}

/** Sets what stands between backticks as code. @param {string} text */
function withCode(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, i) => (i % 2 ? element("code", "", part) : part)) : [text];
}

/** @param {number} n @param {string} noun @returns {string} as in "1,024 calls" */
function plural(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}
