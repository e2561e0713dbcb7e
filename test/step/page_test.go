package step

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
)

func openPage(t *testing.T, function string, command ...string) *browser.Tab {
	t.Helper()
	path := filepath.Join(t.TempDir(), "steps.html")
	testbed.Backtrail(t, append([]string{"step", "--at", function, "--html", path}, command...)...).Output(t)
	return browser.Open(t, path)
}

func expectText(t *testing.T, tab *browser.Tab, selector string, texts ...string) {
	t.Helper()
	got := strings.Join(strings.Fields(tab.Text(selector)), " ")
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%s lacks %q: it has %q", selector, text, got)
		}
	}
}

func TestPage(t *testing.T) {
	tab := openPage(t, "Add", testbed.I386.Build(t, example, "-g", "-O0", "-fno-pie", "-no-pie"))
	rows := func() string { return tab.Eval("document.querySelectorAll('.slot').length") }
	expectText(t, tab, "h1", "Add(x=10, y=20)")
	expectText(t, tab, ".counter", "step 0 of 15")
	atStart := rows()

	tab.Press(browser.ArrowRight)
	expectText(t, tab, ".story", "push 0x14", "pushes the argument y")
	expectText(t, tab, ".slot.changed", "esp →", "0x14")
	expectText(t, tab, ".registers .changed", "esp")
	expectText(t, tab, ".listing .current", "Add(10, 20)")
	if rows() == atStart {
		t.Error("the stack did not grow")
	}

	tab.Press(browser.PageDown + browser.ArrowLeft)
	expectText(t, tab, ".story", "stores 30 in z")
	expectText(t, tab, ".stack", "ebp+12 argument y 20", "ebp+8 argument x 10", "ebp+4 return address", "ebp+0 saved ebp", "ebp-4 local z 30")
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		tab.Prefer(scheme)
		tab.Screenshot("step-" + scheme)
		backgrounds[tab.Eval("getComputedStyle(document.body).backgroundColor")] = true
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark look alike: %v", backgrounds)
	}

	tab.Press(browser.End + browser.ArrowRight)
	expectText(t, tab, ".story", "stores 30 in sum", "Back in main")
	if rows() != atStart {
		t.Errorf("the stack ends with %s slots, and started with %s", rows(), atStart)
	}
	tab.Click(".timeline i:nth-child(4)")
	expectText(t, tab, ".story", "call Add")
	tab.Click(".controls button")
	expectText(t, tab, ".counter", "step 0 ")
}

func TestPageWithHostileText(t *testing.T) {
	const markup = "</script><img src=x onerror=alert(1)>"
	source := testbed.Write(t, filepath.Join(t.TempDir(), "<b id=x>'&.c"), `
		int helper(const char *) __asm__("\"<i onclick=x>\"");
		int helper(const char *text) { return *text; }
		int target(const char *text) { return helper(text); } // `+markup+`
		int main(void) { return !target("`+markup+`\x1b[2J\u202e"); }`)
	tab := openPage(t, "target", testbed.Clang.Build(t, source, "-g", "-O0"))
	tab.Press(strings.Repeat(browser.ArrowRight, 11))
	tab.Screenshot("step-hostile")
	expectText(t, tab, ".stack", markup)
	expectText(t, tab, ".code", markup, "<i onclick=x>")
	if got := tab.Eval(`document.querySelectorAll('img, #x, [onclick], body script').length + ' ' + /[\u202e\x1b]/.test(document.body.innerText)`); got != "2 false" {
		t.Errorf("text became markup or controls: %s", got)
	}
}
