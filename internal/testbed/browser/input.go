package browser

import "fmt"

// The keys that type no character, by WebDriver's codes. Shift is held for the key after it.
const (
	TabKey     = "\ue004"
	Enter      = "\ue006"
	Shift      = "\ue008"
	Escape     = "\ue00c"
	PageUp     = "\ue00e"
	PageDown   = "\ue00f"
	End        = "\ue010"
	Home       = "\ue011"
	ArrowLeft  = "\ue012"
	ArrowUp    = "\ue013"
	ArrowRight = "\ue014"
	ArrowDown  = "\ue015"
)

// namedKeys has what the DevTools protocol needs to know of them.
var namedKeys = map[string]struct {
	name string
	code int
	text string
}{
	TabKey: {"Tab", 9, ""}, Enter: {"Enter", 13, "\r"}, Escape: {"Escape", 27, ""},
	PageUp: {"PageUp", 33, ""}, PageDown: {"PageDown", 34, ""}, End: {"End", 35, ""}, Home: {"Home", 36, ""},
	ArrowLeft: {"ArrowLeft", 37, ""}, ArrowUp: {"ArrowUp", 38, ""}, ArrowRight: {"ArrowRight", 39, ""}, ArrowDown: {"ArrowDown", 40, ""},
}

// Point is a place in the window.
type Point struct{ X, Y float64 }

// Press types keys, as in "j" or Shift + TabKey.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	shift := false
	for _, key := range keys {
		if string(key) != Shift {
			tab.check(tab.driver.press(key, shift))
		}
		shift = string(key) == Shift
	}
}

// Click clicks the first element that a selector matches, and scrolls to it only if it must. It fails if something covers it.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	var at Point
	found := tab.on(selector, `
		const centre = () => ((r) => [r.left + r.width / 2, r.top + r.height / 2])(it.getClientRects()[0] ?? new DOMRect(-1, -1));
		const isHit = () => it.contains(document.elementFromPoint(...centre()));
		if (!isHit()) it.scrollIntoView({block: "center"});
		return isHit() ? centre().join(" ") : "hidden or covered";`)
	if _, err := fmt.Sscan(found, &at.X, &at.Y); err != nil {
		tab.t.Fatalf("%s is %s", selector, found)
	}
	tab.ClickAt(at.X, at.Y)
}

// ClickAt clicks at a place in the window.
func (tab *Tab) ClickAt(x, y float64) {
	tab.t.Helper()
	tab.Drag(Point{x, y})
}

// Hover moves the mouse to a place in the window.
func (tab *Tab) Hover(x, y float64) {
	tab.t.Helper()
	tab.check(tab.driver.mouse(false, Point{x, y}))
}

// Drag holds the mouse's button down along a path.
func (tab *Tab) Drag(path ...Point) {
	tab.t.Helper()
	tab.check(tab.driver.mouse(true, path...))
}
