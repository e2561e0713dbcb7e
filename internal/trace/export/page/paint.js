// Draws a chart. It paints at most one box to a pixel, however many there are.

/** @type {number[]} each function's hue, which its name decides, once that has been asked for */
const hues = [];

/** @param {number} fn */
function hueOf(fn) {
  // The hues around magenta are kept for what a search finds.
  return (hues[fn] ??= ((Array.from(data.functions[fn].name).reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 9973, 7) * 137) % 260) + 15);
}

class Painter {
  /** @param {Chart} chart */
  constructor(chart) {
    const { pen, width, height, colour } = startPainting(chart.canvas);
    this.chart = chart;
    this.pen = pen;
    this.width = width;
    this.height = height;
    this.scale = width / (chart.to - chart.from);
    const [ink, faint, paper, raised, line, found, alarm, caution] = ["--text", "--faint", "--panel", "--raised", "--line", "--found", "--alarm", "--caution"].map(colour);
    this.colours = { ink, faint, paper, raised, line, found, alarm, caution };
    this.dark = Number(/\d+/.exec(ink)?.[0]) > 128;
  }

  paint() {
    const { chart } = this, { scrollTop } = chart.scroller, first = Math.floor(scrollTop / ROW);
    for (let i = first; i < chart.lines.length && i * ROW < scrollTop + this.height; i++) {
      const line = chart.lines[i], y = chart.top + i * ROW - scrollTop;
      if ("boxes" in line) this.row(line, y);
      else this.heading(line, y);
    }
    if (!chart.isTimeline) return;
    // A thread's heading stays in view for as long as its rows do.
    const top = chart.lines[first + 1];
    if (scrollTop > 0 && top && "boxes" in top) this.heading(top.lane, chart.top);
    this.axis();
  }

  /** @param {number} at @returns {number} its place across the canvas, if that is not far outside */
  x(at) {
    return Math.max(-4, Math.min((at - this.chart.from) * this.scale, this.width + 4));
  }

  /** @param {Lane} lane @param {number} y */
  heading({ thread, crashed }, y) {
    const { pen, colours } = this;
    pen.fillStyle = colours.paper;
    pen.fillRect(0, y, this.width, ROW);
    pen.fillStyle = colours.line;
    pen.fillRect(0, y + 1, this.width, 1);
    pen.fillStyle = crashed ? colours.alarm : colours.faint;
    if (thread) pen.fillText(clean(threadName(thread)) + (crashed ? " crashed" : ""), 6, y + ROW / 2 + 1.5);
  }

  /** @param {Row} row @param {number} y */
  row(row, y) {
    const { chart, pen } = this;
    this.eachVisible(row.boxes, 1, (box, left, size) => this.box(box, left, y, size, this.colourOf(box)));
    // However narrow a match is, it is painted wide enough to see.
    this.eachVisible(chart.highlighted?.get(row) ?? [], 3, (box, left, size) => this.box(box, left, y, size, this.colours.found));
    const dropped = this.x(row.lane.thread?.resumes ?? -Infinity);
    if (dropped > 0) this.veil(dropped, y, row.depth === 0);
    if (chart.selected?.row === row) {
      const left = this.x(chart.selected.start), size = Math.max(this.x(chart.selected.end) - left, 4);
      pen.strokeStyle = this.colours.ink;
      pen.lineWidth = 2;
      pen.strokeRect(left + 1, y + 1, size - 2, ROW - 3);
    }
  }

  /** Fades the time before the calls that --last kept. @param {number} size @param {number} y @param {boolean} labelled */
  veil(size, y, labelled) {
    const { pen } = this, text = "calls before here were not kept →";
    pen.globalAlpha = 0.55;
    pen.fillStyle = this.colours.paper;
    pen.fillRect(0, y, size, ROW);
    pen.globalAlpha = 1;
    pen.fillStyle = this.colours.faint;
    const room = pen.measureText(text).width + 6;
    if (labelled && size > room + 100) pen.fillText(text, Math.min(size, this.width) - room, y + ROW / 2);
  }

  /** @param {Box[]} boxes @param {number} least the width of the narrowest @param {(box: Box, left: number, size: number) => void} paint */
  eachVisible(boxes, least, paint) {
    const { from, to } = this.chart;
    for (let i = firstReaching(boxes, from); i < boxes.length && boxes[i].start <= to;) {
      const box = boxes[i], left = Math.max(this.x(box.start), 0), size = this.x(box.end) - left;
      paint(box, Math.min(left, this.width - least), Math.max(size, least));
      i = size > 1 ? i + 1 : Math.max(i + 1, firstReaching(boxes, from + (left + 1) / this.scale));
    }
  }

  /** @param {Box} box @param {number} left @param {number} y @param {number} size @param {string} colour */
  box(box, left, y, size, colour) {
    const { pen, colours } = this, shown = size > 3 ? size - 1 : size;
    pen.fillStyle = colour;
    pen.fillRect(left, y, shown, ROW - 1);
    if (box.flags & (UNWOUND | OPEN)) {
      pen.fillStyle = box.flags & UNWOUND ? colours.caution : box.row.lane.crashed ? colours.alarm : colours.faint;
      pen.fillRect(left, y + ROW - 3, shown, 2);
    }
    if (size < 30) return;
    const name = boxName(box), named = name + boxValues(box), marks = marksOf(box).map(({ word }) => "  " + word).join("");
    const length = box.row.lane.thread ? time(box.merged ? box.own : lengthOf(box)) : share(lengthOf(box));
    pen.fillStyle = colours.ink;
    paintLabel(pen, [`${named}  ${length}${marks}`, `${name}  ${length}${marks}`, name], left, y + ROW / 2, size);
  }

  /** A library's function is paler than the program's own, and merged calls paler still. @param {Box} box */
  colourOf(box) {
    const { dark } = this, isGrey = this.chart.highlighted || box.fn < 0, isLibrary = data.functions[box.fn]?.library;
    const saturation = isGrey ? 10 : (dark ? 40 : 66) * (isLibrary ? 0.4 : 1);
    const lightness = dark ? (box.merged ? 22 : 30) : box.merged ? 89 : 80;
    return `hsl(${isGrey ? 215 : hueOf(box.fn)} ${saturation}% ${lightness}%)`;
  }

  axis() {
    const { pen, chart } = this, span = chart.to - chart.from;
    const fine = span / this.width, labelWidth = pen.measureText(time(chart.to, fine * 100)).width + 30;
    const least = Math.max(fine * labelWidth, 1), power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
    pen.fillStyle = this.colours.paper;
    pen.fillRect(0, 0, this.width, ROW);
    pen.fillStyle = this.colours.faint;
    for (let n = 0, first = Math.ceil(chart.from / step); n <= span / step; n++) {
      const at = (first + n) * step, x = Math.round(this.x(at));
      pen.fillRect(x, 3, 1, ROW - 5);
      pen.fillText(time(at, step), x + 4, ROW / 2);
    }
  }
}
