"use strict";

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
 * @param {...(Node | string | false | null | undefined)} children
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
 * @param {...(Node | string | false | null | undefined)} children
 */
function panel(title, ...children) {
  return element("section", "panel", element("h2", "", title), ...children);
}

/** Makes the button that turns from the system's light or dark to the other. */
function themeButton() {
  const button = element("button", "theme", "Light / dark");
  button.addEventListener("click", () => {
    const root = document.documentElement;
    const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    root.dataset.theme = now === "dark" ? "light" : "dark";
  });
  return button;
}
