package frames

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
	"github.com/backtrail/backtrail/report"
)

// writePage runs backtrail with --html, and returns the page's path.
func writePage(t *testing.T, command string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "crash.html")
	result := testbed.Backtrail(t, append([]string{command, "--html", path}, args...)...).Run(t)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the page is %v, %v; want mode 0600\n%s", info, err, result.Stderr)
	}
	return path
}

func openPage(t *testing.T, args ...string) *browser.Tab {
	t.Helper()
	return browser.Open(t, writePage(t, "core", testbed.GCC.Core(t, args...)))
}

// showPane goes to a pane's tab, unless at this width it has a column.
func showPane(tab *browser.Tab, id string) {
	if tab.InView("#tab-" + id) {
		tab.Click("#tab-" + id)
	}
}

func TestPage(t *testing.T) {
	tab := openPage(t, testbed.GCC.Build(t, "testdata/values.c", "-g"))
	tab.Expect("h1", "it wrote through a null pointer, nowhere")
	tab.Click(".facts .link")
	tab.Expect("header", "nothing is ever mapped")
	tab.Expect(".source .current", "*nowhere = n;")
	tab.Expect(".box.selected", "crash", "return address", "aggregates at values.c", "rbp-4", "rsp")

	tab.Click("#box-2")
	tab.Expect(".box.selected", "scalars", "local letter", "100 'd'")
	tab.Expect(".detail", "enum colour", "BLUE")
	tab.Press("k")
	tab.Expect(".frame.selected", "aggregates", "count=3")
	tab.Expect(".detail", "{x = 3, y = -4}")

	// The saved frame pointer leads to the caller's, and Back returns.
	tab.Click(".box.selected .role-saved-register .link")
	tab.Expect(".frame.selected", "scalars")
	tab.Expect(".lesson", "saved register rbp", "The prologue saved it")
	tab.Eval("history.back()")
	tab.Await(`document.querySelector(".frame.selected").id === "frame-1"`)

	// An inlined call has the slots of the function that holds it.
	tab.Click("#frame-4")
	tab.Expect(".heading", "folded", "inlined", "no frame of its own")
	tab.Expect(".box.selected", "passed_on", "arg doubled")

	tab.Click("#tab-process")
	tab.Expect(".map", "← fault at 0x0", "static data")
}

func TestPageKeepsHostileTextAsText(t *testing.T) {
	t.Setenv("TOKEN", "environment-secret-one")
	program := testbed.GCC.Build(t, "testdata/secrets.c", "-g")
	patched := strings.ReplaceAll(string(testbed.Read(t, program)), "a_name_that_a_test_replaces_", "<img src=x onerror=alert(1)>")
	tab := openPage(t, testbed.Write(t, filepath.Join(t.TempDir(), "<i onclick=x>\u202e."), patched))
	tab.Expect("h1", `<i onclick=x>\u202e. crashed`)
	tab.Expect(".frame.selected", `<b>\u001b]0;title\u0007.c`)
	tab.Expect(".detail", `"</script><script>alert(1)</script><!-- \033[2J \u202e"`, "<img src=x onerror=alert(1)>")
	tab.Click("#tab-process")
	if got := tab.Eval(`document.querySelectorAll("img, [onclick], script").length + " " + /[\u202e\x1b]/.test(document.body.innerText + stackText())`); got != "2 false" {
		t.Errorf("text became markup or controls: %s", got)
	}
}

func TestPageOfPython(t *testing.T) {
	tab := openPage(t, testbed.PythonThreads(t, 2, "os.abort()")...)
	tab.Expect(".frame.selected", "os_abort_impl")
	tab.Expect(".source", "was not found", "--source-map")
	tab.Press("]")
	tab.Expect(".frame-list", "time_sleep", "start_thread")
}

func TestPageMarksTheCanary(t *testing.T) {
	tab := openPage(t, testbed.GCC.Build(t, "testdata/overflow.c", "-g", "-fstack-protector-all"))
	tab.Expect(".box.selected .overwritten.role-canary", "0x4141414141414141", "overwritten")
}

func TestPageOfASmashedStackByKeyboard(t *testing.T) {
	program := testbed.GCC.Build(t, testbed.Root("examples", "overflow.c"), "-g", "-fno-stack-protector")
	browser.Each(t, writePage(t, "run", program), func(t *testing.T, tab *browser.Tab) {
		tab.Expect(".detail", `name = "X-Forwarded-For-"`)
		tab.Press("j")
		tab.Expect(".detail", "parse_request", "inferred The return address that led here is gone", "<overwritten> A buffer overflow wrote over it")
		tab.Press("k")
		showPane(tab, "stack")
		tab.ExpectInView("h1", ".overflowed")
		tab.Expect(".overflowed", "local name", "the overflow began here")
		if width := tab.Rect(".overflowed .contents").Width; width < 180 {
			t.Errorf("a slot's value has %v px", width)
		}
		for range 8 {
			if !tab.Focused(".box-title.selected") {
				tab.Press(browser.TabKey)
			}
		}
		tab.Press(browser.ArrowDown + browser.ArrowDown + browser.ArrowDown)
		if !tab.Focused(".overflowed.selected") {
			t.Errorf("the focus is on %s", tab.Eval("document.activeElement.outerHTML"))
		}
		tab.Reload()
		tab.Expect(".lesson", "local name", "A write began in it")
		tab.ExpectInView("h1", ".slot.selected")
	}, browser.Size{Width: 360, Height: 740})
}

func TestPageOfAnExceptionFromAnotherThread(t *testing.T) {
	program := testbed.GCC.Build(t, testbed.Root("test", "throws", "testdata", "throws.cpp"), "-g", "-pthread")
	tab := browser.Open(t, writePage(t, "run", "--throws", "-p", "argc", "-p", "absent", program, "future"))
	tab.Expect(".printed", "argc = 2", "nothing is named absent")
	tab.Click(".subheading .link")
	tab.Reload()
	tab.Expect(".call-heading", "The first throw")
	tab.Expect(".frame.selected", "origin")
	tab.Expect(".source .current", "throw")
}

func TestPageOfLongTexts(t *testing.T) {
	file := "/src/" + strings.Repeat("a_very_long_name_", 8) + ".cpp"
	r := report.Report{
		Crash: &report.Crash{Kind: report.KindAbort, Summary: `it panicked: "assertion failed..."`, Message: "assertion failed\n  left: 1\n right: 2"},
		Threads: []report.Thread{{ID: 1, Frames: []report.Frame{
			{Function: strings.Repeat("outer::", 12) + "find(int)", File: file, Line: 1234, FoundBy: report.FoundByRecovered},
		}}},
	}
	open := func(r *report.Report) *browser.Tab {
		var page bytes.Buffer
		if err := r.WriteHTML(&page); err != nil {
			t.Fatal(err)
		}
		return browser.Chromium.Open(t, testbed.Write(t, filepath.Join(t.TempDir(), "page.html"), page.Bytes()), browser.Phone)
	}
	tab := open(&r)
	if got := tab.Text(".last-words"); !strings.HasSuffix(got, "failed\n  left: 1\n right: 2") {
		t.Errorf("the last words are %q", got)
	}
	showPane(tab, "calls")
	tab.ExpectInView(".frame .own-name", ".frame .tag", ".frame .file-label :last-child")
	tab.Click(".call-heading button")
	tab.Await(`document.querySelector(".call-heading button").innerText === "Copied"`)

	open(&report.Report{}).Expect(".detail", "There are no frames")
}
