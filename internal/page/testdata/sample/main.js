// A page that uses each part of the base.
const items = Array.from({ length: 100 }, (_, i) => "item " + i);
const list = element("div", "panel", ...items.map((text, i) => button("item", () => select(i), text)));
const roving = new Roving(list, ".item", (item) => item.click());
const text = element("div", "panel", element("p", "mono", pageData()), nameLabel("outer::".repeat(40) + "map<a::b>::find"),
  nameHeading("find", "int find(int)"), ...items.map((item) => element("p", "", item)));
text.tabIndex = 0;
let selected = 0, matches = [];

function select(index) {
  selected = index;
  setPlace({ item: index || undefined });
  roving.redraw(() => roving.items().forEach((item, i) => item.classList.toggle("selected", i === index)));
  scrollWithin(list, list.children[index]);
}

const search = new SearchBox("Find", (query) => {
  matches = items.flatMap((item, i) => (matcher(query)(item) ? [i] : []));
  return plural(matches.length, "item");
}, (by) => select(matches.at((matches.indexOf(selected) + by) % matches.length)));
const workspace = new Workspace([{ id: "list", title: "List", content: list, apartFrom: 760 }, { id: "text", title: "Text", content: text }], "list");
shortcut(["ArrowDown", "j"], "Next item", () => select(selected + 1));
document.body.append(pageHeader(element("h1", "", "Sample"), search.element), workspace.element);
onPlace(() => {
  search.restore();
  select(placeNumber("item") ?? 0);
});
