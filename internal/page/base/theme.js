// Light and dark. The theme is the reader's, so it is kept in the browser and not in links.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {(() => void)[]} */
const themeListeners = [];

/** Calls a function when the colours change, so that a canvas can repaint. @param {() => void} listener */
function onThemeChange(listener) {
  themeListeners.push(listener);
  systemIsDark.addEventListener("change", listener);
}

/** A browser may deny localStorage to a page that is opened from a file. @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {}
}

function themeButton() {
  const made = signButton("◐", "Light or dark", () => {
    const { dataset } = document.documentElement;
    const theme = (dataset.theme ? dataset.theme === "dark" : systemIsDark.matches) ? "light" : "dark";
    dataset.theme = theme;
    withStorage((storage) => storage.setItem("backtrail-theme", theme));
    for (const listener of themeListeners) listener();
  });
  made.classList.add("theme");
  return made;
}

withStorage((storage) => {
  const theme = storage.getItem("backtrail-theme");
  if (theme) document.documentElement.dataset.theme = theme;
});
