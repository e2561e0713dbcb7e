// Painting on a canvas, and finding a place in the long sorted lists that one shows.

/**
 * Clears a canvas, and fits it to its box and to the screen's density.
 * @param {HTMLCanvasElement} canvas
 */
function startPainting(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, style = getComputedStyle(canvas);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.getPropertyValue("--mono")}`;
  pen.textBaseline = "middle";
  /** A canvas does not understand light-dark(), so the browser is made to choose. @param {string} variable */
  const colour = (variable) => {
    canvas.style.color = `var(${variable})`;
    return style.color;
  };
  return { pen, width, height, colour };
}

/**
 * Writes in a box the first of some texts that fits. If none does, it shortens the last, dropping its outer scopes first.
 * @param {CanvasRenderingContext2D} pen
 * @param {string[]} texts
 * @param {number} left @param {number} middle @param {number} width
 */
function paintLabel(pen, texts, left, middle, width) {
  const margin = 4;
  if (width < 30) return;
  const room = Math.floor((width - 2 * margin) / pen.measureText("m").width);
  const last = texts[texts.length - 1], start = ownNameStart(last), own = start ? last.slice(start + 2) : last;
  const text = [...texts, "…" + last.slice(start), own].find((text) => text.length <= room) ?? own.slice(0, room - 1) + "…";
  pen.fillText(clean(text), left + margin, middle, width - margin);
}

/**
 * Does a binary search.
 * @param {number} length
 * @param {(index: number) => boolean} test is false up to some index, and true from there
 * @returns {number} that index, or the length
 */
function firstWhere(length, test) {
  let low = 0, high = length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
