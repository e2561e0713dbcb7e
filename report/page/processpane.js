// The process as a whole: when and where it ran, its memory map and its modules.

const processPane = element("section", "panel process");
processPane.tabIndex = 0;

/** @param {Region} region */
function regionRow({ start, end, size, permissions, kind, marks, thread, path }) {
  return element("div", marks ? "region marked" : "region",
    element("span", "faint", `${start}–${end}`), element("span", "faint", kind !== "nothing" && [size, permissions].filter(Boolean).join(" ")),
    element("span", "what", element("b", "", kind), " ", thread ? "thread " + thread : path, marks && element("b", "alarm", " ← " + marks.join(", "))));
}

/** @param {LoadedModule} loaded */
function moduleRow({ path, base, id, version, symbols }) {
  return element("div", "region", element("span", "what", path, version && " " + version),
    element("span", "what faint", ["at " + base, symbols && "symbols: " + symbols, id && "build ID " + id].filter(Boolean).join(", ")));
}

/** It is drawn only once it is in view, as it can have thousands of rows. */
function drawProcess() {
  if (processPane.hidden || processPane.hasChildNodes()) return;
  const { regions, omittedRegions, modules } = report;
  fill(processPane,
    element("h2", "", "The process"), ...[report.facts.filter(Boolean).join(", "), ...(report.context ?? [])].map((fact) => element("p", "", fact)),
    report.notes && element("section", "", element("h2", "", "Notes"), ...report.notes.map((note) => element("p", "", ...withCode(note)))),
    regions && element("section", "map", element("h2", "", "Memory map, from high addresses to low"), ...regions.map(regionRow),
      !!omittedRegions && aside(`${plural(omittedRegions, "nameless region")}, which --json lists`)),
    modules && element("section", "modules", element("h2", "", "Modules"), ...modules.map(moduleRow)));
}
