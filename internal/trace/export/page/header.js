// The top of the page: what was traced, the likeliest answers, and what the page leaves out.

/** @returns {ListedCall | undefined} the most unusual call, if it overran by enough to be why a reader is here */
function outlier() {
  const [first, second] = [data.unusual[0], data.unusual.at(-1)];
  const MILLISECOND = 1e6;
  return first && first.duration > MILLISECOND && (first === second || first.duration > 2 * (second?.duration ?? 0)) ? first : undefined;
}

/**
 * @param {HTMLElement} search
 * @param {{crash: (crash: Crash) => void, call: (call: ListedCall) => void, fn: (fn: number) => void}} open
 */
function traceHeader(search, open) {
  const threads = data.threads.filter(({ rows }) => rows.length).length;
  const summary = `${plural(data.calls, "call")} of ${plural(data.called, "function")}` + (data.timed ? ` in ${plural(threads, "thread")}` : ", with no times");
  // The functions come with the hottest first.
  const hottest = data.calls > 0 && data.functions[0], slow = outlier(), slowFn = slow ? data.sites[slow.site].fn : -1;
  const answers = [
    hottest && button("answer", () => open.fn(0), element("span", "faint", data.timed ? "Hottest" : "Most called"), nameLabel(hottest.name, hottest.full),
      element("span", "", data.timed ? share(hottest.self) : plural(hottest.calls, "call"))),
    slow && button("answer", () => open.call(slow), element("span", "faint", "Most unusual"), nameLabel(data.functions[slowFn].name), element("span", "", time(slow.duration))),
  ];
  return pageHeader(search,
    element("h1", "", data.title, " ", element("span", "summary faint", summary)),
    ...data.crashes.slice(0, 3).map((crash) => crashBanner(crash, () => open.crash(crash))),
    element("div", "answers", ...answers),
    data.warnings.length > 0 && noteList("warning", data.warnings),
    data.notes.length > 0 && noteList("faint", data.notes));
}

/** @param {Crash} crash @param {() => void} open */
function crashBanner({ thread, id, signal, kind }, open) {
  const last = data.threads[thread]?.rows.map((numbers) => numbers.slice(-6)).findLast((block) => block[5] & OPEN);
  const f = last && data.functions[data.sites[last[2]].fn];
  return element("p", "crash", element("b", "", "Crashed"), f && " under ", f && element("code", "", nameLabel(f.name, f.full)),
    `: ${[kind.replaceAll("-", " "), signal, "thread " + id].filter(Boolean).join(", ")}. `, thread >= 0 && button("link", open, "Show the last calls"));
}

/** Shows notes on one line, which opens to give them whole. @param {string} classes @param {string[]} notes */
function noteList(classes, notes) {
  return element("details", "notes " + classes,
    element("summary", "", element("span", "", ...withCode(notes[0])), notes.length > 1 && element("span", "link", `+${notes.length - 1} more`)),
    ...notes.slice(1).map((note) => element("p", "", ...withCode(note))));
}
