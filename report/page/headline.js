// The top of the page: what happened, who waits for whom, the values that were asked for, and notes.

/** @param {Thread} thread @param {...Child} children by default its ID and name */
function threadLink(thread, ...children) {
  const label = children.length ? children : [String(thread.id), thread.name && element("span", "link-name", " " + thread.name)];
  return button("link", () => {
    select(thread, { jump: true });
    workspace.open("frame");
  }, ...label);
}

/** Says what a thread does, with a link to the one that it waits for. @param {Thread} thread @param {string} [text] */
function activityOf(thread, text = textAt(thread.activity)) {
  const owner = thread.owner ? threadsByID.get(thread.owner) : undefined;
  const [, before, after] = (owner && text.match(new RegExp(`^(.*(?:which|thread) )${owner.id}( holds| to end)$`))) ?? [];
  return owner && before ? [...withCode(before), threadLink(owner), after] : withCode(text);
}

/** @param {Wait} wait */
function waitRow({ thread: index, count, place, activity }) {
  const thread = threads[index];
  return element("div", "wait",
    element("span", "who", count > 1 ? threadLink(thread, plural(count, "thread")) : threadLink(thread)),
    element("span", "faint mono", place), element("span", "doing", count > 1 && "each ", ...activityOf(thread, activity)));
}

/** @param {Waits[]} waits */
function waitOverview(waits) {
  const made = element("section", "waits", ...waits.map(({ isCycle, rows, more }) =>
    element("div", isCycle ? "cycle" : "", ...rows.map(waitRow), !!more && element("div", "more-waits faint", `and ${plural(more, "more thread")}`))));
  made.ariaLabel = "Who waits for whom";
  return made;
}

/** @param {Printed} printed */
function printedValue({ expression, variable, pointsAt, origin, words, error, marks }) {
  if (error) return element("div", "print-error", element("div", "", expression), element("div", "alarm", marks + " ", ...withCode(error)));
  const parts = words?.map((word) => ({ name: word.address, value: word.value + (word.points_at ? " → " + word.points_at : "") })) ?? variable.parts;
  const row = variableRow({ ...variable, name: expression, parts }, [pointsAt && "→ " + pointsAt, origin && `(${origin})`].filter(Boolean).join(" "));
  if (row instanceof HTMLDetailsElement) row.open = !!words;
  return row;
}

/** @returns {string[]} the notes, less those on libraries that have only folded frames in the stack that the page opens on */
function pressingNotes() {
  const opening = threads[report.opening];
  const inView = opening ? framesOf(opening).filter((frame) => !frame.fold).map(noteOn) : [];
  return (report.notes ?? []).filter((note) => inView.includes(note) || !report.modules?.some(({ warning }) => warning === note));
}

/** @param {string[]} notes */
function noteList([first, ...rest]) {
  return element("details", "notes",
    element("summary", "", element("b", "", rest.length ? plural(rest.length + 1, "note") + ": " : "Note: "), ...withCode(first)),
    ...rest.map((note) => element("p", "", ...withCode(note))));
}

function factLine() {
  const meaning = kindMeanings[report.kind ?? ""];
  const explanation = element("p", "explanation", meaning);
  const toggle = button("link", () => (toggle.ariaExpanded = String(!explanation.toggleAttribute("hidden"))), "What does this mean?");
  explanation.hidden = true;
  toggle.ariaExpanded = "false";
  return [element("p", "facts faint", ...report.facts.filter(Boolean).map((fact) => element("span", "", fact)), " ", !!meaning && toggle), explanation];
}

function headline() {
  const thrown = threads.find((thread) => thread.mark === "throw");
  const notes = pressingNotes(), startsLine = report.headline.endsWith(":");
  const brief = element("div", "brief",
    !!report.lastWords && element("div", "last-words", element("h2", "", "Last words"),
      ...report.lastWords.split("\n").map((line) => element("div", "mono", line.replaceAll("\t", "    ") || " "))),
    report.waits && waitOverview(report.waits),
    report.printed && element("div", "printed variables", ...report.printed.map(printedValue)),
    notes.length > 0 && noteList(notes));
  return pageHeader(
    element("h1", startsLine ? "two-lines" : "", element("span", "what", report.headline), " ",
      element("span", (report.cause?.length ?? 0) > 140 ? "cause long" : "cause", ...withCode(report.cause ?? ""))),
    !!(report.subheading || thrown) && element("p", "subheading", ...withCode(report.subheading ?? ""), " ", thrown && threadLink(thrown, "See the first throw")),
    !!report.also && element("p", "subheading", ...withCode(report.also)),
    ...factLine(), brief.hasChildNodes() && brief);
}
