package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

// watchForFaults runs before each page's own script.
const watchForFaults = `() => {
	window.pageFaults = [];
	for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) {
		addEventListener(type, (e) => pageFaults.push(type + ": " + (e.error?.stack ?? "") + (e.message ?? e.reason ?? e.violatedDirective)));
	}
}`

// Tab is an open page.
type Tab struct {
	// Browser is its browser's name.
	Browser string
	Size

	t      testing.TB
	driver driver
	// cpuBefore is what CPUTime counts from.
	cpuBefore time.Duration
}

func (tab *Tab) check(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

func (tab *Tab) visit(url string) {
	tab.t.Helper()
	if c, ok := tab.driver.(chromium); ok {
		tab.cpuBefore, _ = c.cpuTime()
	}
	tab.check(tab.driver.navigate(url))
	tab.Settle()
	tab.reportFaults()
}

func (tab *Tab) leave() {
	tab.t.Helper()
	tab.reportFaults()
	if tab.Eval("location.href") != "about:blank" {
		tab.check(tab.driver.navigate("about:blank"))
	}
}

func (tab *Tab) reportFaults() {
	tab.t.Helper()
	if faults := tab.Eval(`window.pageFaults?.splice(0).join("\n") ?? ""`); faults != "" {
		tab.t.Errorf("the page failed: %s", faults)
	}
}

// Reload opens the page's present address afresh.
func (tab *Tab) Reload() {
	tab.t.Helper()
	url := tab.Eval("location.href")
	tab.leave()
	tab.visit(url)
}

// CPUTime returns how long Chromium's main thread has worked since the page began to load. It does not count waiting for a CPU.
func (tab *Tab) CPUTime() time.Duration {
	tab.t.Helper()
	c, ok := tab.driver.(chromium)
	if !ok {
		tab.t.Fatal("only Chromium tells its CPU time")
	}
	now, err := c.cpuTime()
	tab.check(err)
	return now - tab.cpuBefore
}

// Eval returns the value of a JavaScript expression, or of its promise, as a string.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	value, err := tab.driver.eval("Promise.resolve((" + expression + ")).then(String)")
	tab.check(err)
	return value
}

// Settle waits until the page has been drawn again.
func (tab *Tab) Settle() {
	tab.t.Helper()
	tab.Eval("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
}

// Await waits until a JavaScript expression is true, as after a link was followed or a key scrolled a pane.
func (tab *Tab) Await(condition string) {
	tab.t.Helper()
	for deadline := time.Now().Add(timeout / 3); tab.Eval("!!("+condition+")") != "true"; tab.Settle() {
		if time.Now().After(deadline) {
			tab.t.Fatalf("this never came true: %s", condition)
		}
	}
	tab.Settle()
}

// on runs a function's body, in which "it" is the first element that a selector matches.
func (tab *Tab) on(selector, body string) string {
	tab.t.Helper()
	quoted, err := json.Marshal(selector)
	tab.check(err)
	return tab.Eval(fmt.Sprintf(`((it) => { if (!it) throw new Error("nothing matches " + %s); %s })(document.querySelector(%[1]s))`, quoted, body))
}

// Text returns the visible text of the first element that a selector matches.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return tab.on(selector, "return it.innerText;")
}

// Expect checks that an element has some texts. Any run of white space counts as one space.
func (tab *Tab) Expect(selector string, texts ...string) {
	tab.t.Helper()
	got := strings.Join(strings.Fields(tab.Text(selector)), " ")
	for _, text := range texts {
		if !strings.Contains(got, text) {
			tab.t.Errorf("%s lacks %q: it has %q", selector, text, got)
		}
	}
}

// Rect is where an element is in the window.
type Rect struct{ X, Y, Width, Height float64 }

// Rect measures the first element that a selector matches.
func (tab *Tab) Rect(selector string) Rect {
	tab.t.Helper()
	return testbed.ParseJSON[Rect](tab.t, tab.on(selector, "const {x, y, width, height} = it.getBoundingClientRect(); return JSON.stringify({x, y, width, height});"))
}

// InView reports whether an element can be seen from its top to its bottom, with no scrolling. Only its right may be cut off.
func (tab *Tab) InView(selector string) bool {
	tab.t.Helper()
	return tab.on(selector, `
		const r = it.getBoundingClientRect(), x = r.left + Math.min(r.width / 2, 12), inset = Math.min(r.height / 2, 3);
		return r.width > 0 && [r.top + inset, r.bottom - inset].every((y) => document.elementsFromPoint(x, y).slice(0, 1).some((top) => it.contains(top)));`) == "true"
}

// ExpectInView checks that elements are in view, and that the page does not scroll sideways.
func (tab *Tab) ExpectInView(selectors ...string) {
	tab.t.Helper()
	for _, selector := range selectors {
		if !tab.InView(selector) {
			tab.t.Errorf("%s is not in view: it is at %+v", selector, tab.Rect(selector))
		}
	}
	if over := tab.Eval("Math.max(document.documentElement.scrollWidth - document.documentElement.clientWidth, 0)"); over != "0" {
		tab.t.Errorf("the page is %s px wider than its window", over)
	}
}

// Focused reports whether the focus is on an element that a selector matches.
func (tab *Tab) Focused(selector string) bool {
	tab.t.Helper()
	return tab.on(selector, "return it === document.activeElement;") == "true"
}

// Resize changes the size of the window.
func (tab *Tab) Resize(size Size) {
	tab.t.Helper()
	tab.Size = size
	tab.check(tab.driver.resize(size))
	tab.Await(fmt.Sprintf("innerWidth === %d && innerHeight === %d", size.Width, size.Height))
}

// Prefer sets the system's colour scheme: "light" or "dark".
func (tab *Tab) Prefer(scheme string) {
	tab.t.Helper()
	tab.check(tab.driver.prefer(scheme))
	tab.Await(`matchMedia("(prefers-color-scheme: ` + scheme + `)").matches`)
}

// Screenshot saves a picture of the window as NAME-BROWSER-WIDTH.png, if BACKTRAIL_SCREENSHOTS names a folder.
func (tab *Tab) Screenshot(name string) {
	tab.t.Helper()
	if dir := os.Getenv("BACKTRAIL_SCREENSHOTS"); dir != "" {
		tab.Settle()
		picture, err := tab.driver.screenshot()
		tab.check(err)
		testbed.Write(tab.t, filepath.Join(dir, fmt.Sprintf("%s-%s-%d.png", name, tab.Browser, tab.Width)), picture)
	}
}
