// The search, through threads' names, IDs and waits, and the functions and files in their stacks.

const finder = {
  query: "",
  /** Whether each call matches. @type {boolean[]} */
  calls: [],
  /** The threads that match, or have a call that does. */
  threads,
  /** What next and previous go through. @type {{thread: Thread, place?: number}[]} */
  hits: [],
};

/** @param {string} query @returns {string} how much was found */
function search(query) {
  const matches = matcher(query);
  Object.assign(finder, { query, threads, hits: [] });
  finder.calls = query ? calls.map((call) => matches(`${call.name} ${textAt(call.file).split(/[/\\]/).pop()}:${call.line ?? call.address}`)) : [];
  if (query) findThreads(matches);
  redraw();
  if (finder.hits.length === 0) return "No match";
  return threads.length > 1 ? `${finder.threads.length.toLocaleString("en")} of ${plural(threads.length, "thread")}` : plural(finder.hits.length, "frame");
}

/**
 * A call is a hit only in the first thread with its stack. A thread that is named exactly comes first.
 * @param {(text: string) => boolean} matches
 */
function findThreads(matches) {
  /** @type {Map<number, number[]>} */
  const placesByStack = new Map();
  finder.threads = threads.filter((thread) => {
    let places = placesByStack.get(thread.stack);
    if (!places) {
      places = stackOf(thread).calls.flatMap((call, place) => (finder.calls[call] ? [place] : []));
      placesByStack.set(thread.stack, places);
      for (const place of places) finder.hits.push({ thread, place });
    }
    if (places.length > 0) return true;
    const isNamed = threads.length > 1 && matches([thread.id, thread.name, thread.mark, textAt(thread.activity)].join(" "));
    if (isNamed && [String(thread.id), thread.name].includes(finder.query)) finder.hits.unshift({ thread });
    else if (isNamed) finder.hits.push({ thread });
    return isNamed;
  });
}

/** @param {1 | -1} by @returns {string | undefined} which match that is */
function stepMatch(by) {
  const { hits } = finder;
  if (hits.length === 0) return undefined;
  const at = hits.findIndex(({ thread, place = selection.place }) => thread === selection.thread && place === selection.place);
  const next = at < 0 && by < 0 ? hits.length - 1 : (at + by + hits.length) % hits.length;
  select(hits[next].thread, { place: hits[next].place });
  return `Match ${next + 1} of ${hits.length.toLocaleString("en")}`;
}
