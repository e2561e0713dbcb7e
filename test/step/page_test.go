package step

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
)

func writePage(t *testing.T, function string, command ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "steps.html")
	testbed.Backtrail(t, append([]string{"step", "--at", function, "-o", path + ".txt", "--html", path}, command...)...).Run(t)
	return path
}

func TestPage(t *testing.T) {
	tab := browser.Open(t, writePage(t, "Add", testbed.I386.Build(t, example, "-g", "-O0", "-fno-pie", "-no-pie")))
	rows := func() string { return tab.Eval("document.querySelectorAll('.slot').length") }
	tab.Expect("h1", "Add(x=10, y=20)")
	tab.Expect(".counter", "step 0 of 15")
	atStart := rows()

	tab.Press(browser.ArrowRight)
	tab.Expect(".story", "push 0x14", "pushes the argument y")
	tab.Expect(".slot.changed", "esp →", "0x14")
	tab.Expect(".registers .changed", "esp")
	tab.Expect(".source .current", "Add(10, 20)")
	if rows() == atStart {
		t.Error("the stack did not grow")
	}

	tab.Press(browser.PageDown + browser.ArrowLeft)
	tab.Expect(".story", "stores 30 in z")
	tab.Expect(".stack", "ebp+12 argument y 20", "ebp+8 argument x 10", "ebp+4 return address", "ebp+0 saved ebp", "ebp-4 local z 30")
	pictures := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		tab.Prefer(scheme)
		tab.Settle()
		pictures[tab.Eval("document.querySelector('canvas').toDataURL()")] = true
	}
	if len(pictures) != 2 {
		t.Error("the timeline is alike in light and dark")
	}

	tab.Press(browser.End + browser.ArrowRight)
	tab.Expect(".story", "stores 30 in sum", "Back in main")
	if rows() != atStart {
		t.Errorf("the stack ends with %s slots, and started with %s", rows(), atStart)
	}
	timeline := tab.Rect(".timeline")
	tab.ClickAt(timeline.X+timeline.Width*2.5/15, timeline.Y+5)
	tab.Expect(".story", "call Add")
	tab.Press("]")
	tab.Expect(".story", "push ebp")
	tab.Press("o")
	tab.Expect(".story", "returns to main")
	tab.Press("/which is" + browser.Enter + browser.Enter)
	tab.Expect(".player", "2 of 2 steps", "pushes the argument x")
}

func TestPageOfRecursion(t *testing.T) {
	path := writePage(t, "factorial", "--into", testbed.GCC.Build(t, testbed.Root("examples", "factorial.c"), "-g", "-O0"))
	browser.Each(t, path+"#step=36", func(t *testing.T, tab *browser.Tab) {
		tab.Expect(".story", "copies the argument n")
		tab.Expect(".stack", "factorial(n=4)", "factorial(n=3)", "factorial(n=2)")
		tab.Expect(".frame.running", "factorial(n=1)")
		tab.ExpectInView("h1", "#forward", ".told", ".running .frame-name", ".slot.changed", ".slot.changed .contents")
		if width := tab.Rect(".slot.changed .contents").Width; width < 120 {
			t.Errorf("a value has %v px", width)
		}

		// A step and the registers that it changed are seen together.
		tab.Press(strings.Repeat(browser.ArrowLeft, 6))
		changed := ".chip.changed"
		if tab.Size == browser.Desktop {
			changed = ".registers .changed"
		}
		tab.Expect(changed, "rax", "0x1")
		tab.ExpectInView(".told", changed)

		tab.Click("#out")
		tab.Reload()
		tab.Expect(".story", "returns to factorial(n=3)")
		tab.Expect(".frame.running", "factorial(n=3)")
	})
}

func TestPageOfTemplates(t *testing.T) {
	path := writePage(t, "Ledger::record", "--into", testbed.GCC.Build(t, "testdata/orders.cpp", "-g", "-O0", "-std=c++17", "-pthread"))
	browser.Each(t, path+"#step=14", func(t *testing.T, tab *browser.Tab) {
		tab.Expect("h1", "record(key, count=6)")
		tab.ExpectInView("h1 .own-name", ".told", ".running .own-name")
		if text := tab.Text("header") + tab.Text(".running .frame-name"); strings.Contains(text, "char_traits") {
			t.Errorf("the names are not short: %s", text)
		}
		tab.Click("header .link")
		tab.Expect(".full-name", "std::char_traits")
		tab.Click("header .link")

		// Up and down move among the slots, and left and right still step.
		tab.Click(".running .slot")
		tab.Expect(".details", "Where this call returns to", "Last written in step")
		tab.Press(browser.ArrowDown + browser.Enter)
		tab.Expect(".details", "The caller's value of this register")
		tab.Expect(".counter", "14 of")
		tab.Press(browser.ArrowRight)
		tab.Expect(".counter", "15 of")
		if !tab.Focused(".running .role-saved-register") {
			t.Error("the focus left its slot")
		}
	})
}

func TestPageOpensOnACrash(t *testing.T) {
	path := writePage(t, "crash", testbed.GCC.Build(t, calls, "-g", "-O0"), "crash")
	tab := browser.Chromium.Open(t, path, browser.Size{Width: 360, Height: 640})
	tab.Expect(".story", "return *p", "the program crashes here")
	tab.ExpectInView(".told", ".counter", ".running .role-argument")
	tab.Click("#tab-code")
	tab.ExpectInView(".source .current", ".instructions .current")

	tab = browser.Open(t, writePage(t, "twice", testbed.GCC.Build(t, calls, "-g", "-O0"), "none"))
	tab.Expect("body", "ended without calling twice")
}

func TestPageWithHostileText(t *testing.T) {
	const markup = "</script><img src=x onerror=alert(1)>"
	source := testbed.Write(t, filepath.Join(t.TempDir(), "<b id=x>'&.c"), `
		int helper(const char *) __asm__("\"<i onclick=x>\"");
		int helper(const char *text) { return *text; }
		int target(const char *text) { return helper(text); } // `+markup+`
		int main(void) { return !target("`+markup+`\x1b[2J\u202e"); }`)
	tab := browser.Open(t, writePage(t, "target", testbed.Clang.Build(t, source, "-g", "-O0"))+"#step=11")
	tab.Expect(".stack", markup)
	tab.Expect(".code", markup, "<i onclick=x>")
	if got := tab.Eval(`document.querySelectorAll('img, #x, [onclick], body script').length + ' ' + /[\u202e\x1b]/.test(document.body.innerText)`); got != "2 false" {
		t.Errorf("text became markup or controls: %s", got)
	}
}
