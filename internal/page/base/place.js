// The reader's place, kept in the address as in "#thread=7&frame=2", so that it can be linked to and outlives a reload.

/** @typedef {Record<string, string | number | undefined>} PlaceChange what is undefined or empty is taken out */

let currentPlace = new URLSearchParams(location.hash.slice(1));
let placeTimer = 0;

addEventListener("hashchange", () => (currentPlace = new URLSearchParams(location.hash.slice(1))));

/** @param {string} key @returns {string} its value, which may be anything, as a link may have been edited */
function placeText(key) {
  return currentPlace.get(key) ?? "";
}

/** @param {string} key @returns {number | undefined} its value, if that is a number */
function placeNumber(key) {
  const number = Number(placeText(key) || NaN);
  return Number.isFinite(number) ? number : undefined;
}

/** @param {PlaceChange} change @returns {string} the address of the present place, so changed */
function linkTo(change) {
  const changed = new URLSearchParams(currentPlace);
  for (const [key, value] of Object.entries(change)) {
    if (value === undefined || value === "") changed.delete(key);
    else changed.set(key, String(value));
  }
  return "#" + changed;
}

/**
 * Changes the address, and calls no listener.
 * @param {PlaceChange} change
 * @param {{jump?: boolean}} [options] a jump is a move that the Back button should undo
 */
function setPlace(change, { jump = false } = {}) {
  const link = linkTo(change);
  currentPlace = new URLSearchParams(link.slice(1));
  if (link === (location.hash || "#")) return;
  if (jump) history.pushState(null, "", link);
  else writePlace();
}

/** Browsers ignore or refuse a flood of changes, as from a key that is held down, so the last is made again. */
function writePlace() {
  const write = () => {
    try {
      history.replaceState(null, "", "#" + currentPlace);
    } catch {}
    return location.hash.slice(1) === String(currentPlace);
  };
  clearTimeout(placeTimer);
  if (!write()) placeTimer = setTimeout(writePlace, 500);
}

/** Calls a function now, and whenever the reader follows a link or goes back. @param {() => void} restore */
function onPlace(restore) {
  addEventListener("hashchange", restore);
  restore();
}
