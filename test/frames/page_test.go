package frames

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
)

func openPage(t *testing.T, args ...string) *browser.Tab {
	t.Helper()
	path := filepath.Join(t.TempDir(), "crash.html")
	testbed.Backtrail(t, "core", "--html", path, testbed.GCC.Core(t, args...)).Output(t)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the page is %v, %v; want mode 0600", info, err)
	}
	return browser.Open(t, path)
}

func checkText(t *testing.T, tab *browser.Tab, selector string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if got := tab.Text(selector); !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", selector, want, got)
		}
	}
}

func TestPage(t *testing.T) {
	tab := openPage(t, testbed.GCC.Build(t, "testdata/values.c", "-g"))
	checkText(t, tab, "h1", "it wrote through a null pointer, nowhere")
	checkText(t, tab, ".source .current", "*nowhere = n;")
	checkText(t, tab, ".box.selected", "crash", "return address", "aggregates at values.c", "rbp-4", "rsp")

	tab.Click("#box-2")
	checkText(t, tab, ".box.selected", "scalars", "local letter", "100 'd'")
	checkText(t, tab, ".detail", "enum colour", "BLUE")
	tab.Press(browser.ArrowUp)
	checkText(t, tab, ".frame.selected", "aggregates", "count=3")
	checkText(t, tab, ".detail", "{x = 3, y = -4}")
	tab.Screenshot("values")

	// The saved frame pointer leads to the caller's.
	tab.Click(".box.selected .role-saved-register button")
	checkText(t, tab, ".frame.selected", "scalars")
	checkText(t, tab, ".lesson", "saved register rbp", "The prologue saved it")

	// An inlined call has the slots of the function that holds it.
	tab.Click("#frame-4")
	checkText(t, tab, ".heading", "folded", "inlined")
	checkText(t, tab, ".box.selected", "passed_on", "argument doubled")

	tab.Click("details summary")
	checkText(t, tab, "details", "← fault at 0x0", "static data")
	tab.Prefer("dark")
	tab.Screenshot("values-dark")
}

func TestPageKeepsHostileTextAsText(t *testing.T) {
	t.Setenv("TOKEN", "environment-secret-one")
	program := testbed.GCC.Build(t, "testdata/secrets.c", "-g")
	patched := strings.ReplaceAll(string(testbed.Read(t, program)), "a_name_that_a_test_replaces_", "<img src=x onerror=alert(1)>")
	tab := openPage(t, testbed.Write(t, filepath.Join(t.TempDir(), "<i onclick=x>\u202e."), patched))
	checkText(t, tab, "h1", `<i onclick=x>\u202e. crashed`)
	checkText(t, tab, ".frame.selected", `<b>\u001b]0;title\u0007.c:1`)
	checkText(t, tab, ".detail", `"</script><script>alert(1)</script><!-- \033[2J \u202e"`, "<img src=x onerror=alert(1)>")
	if got := tab.Eval(`document.querySelectorAll("img, [onclick], script").length`); got != "2" {
		t.Errorf("there are %s images, handlers and scripts; want only our two scripts", got)
	}
	tab.Screenshot("hostile")
}

func TestPageOfThreads(t *testing.T) {
	tab := openPage(t, testbed.PythonThreads(t, 2, "os.abort()")...)
	checkText(t, tab, ".frame.selected", "os_abort_impl")
	tab.Eval(`document.querySelector("select").focus()`)
	tab.Press(browser.ArrowDown)
	checkText(t, tab, ".frame-list", "time_sleep", "start_thread")
	tab.Screenshot("threads")
}

func TestPageMarksOverwrittenSlots(t *testing.T) {
	tab := openPage(t, testbed.GCC.Build(t, "testdata/overflow.c", "-g", "-fstack-protector-all"))
	checkText(t, tab, ".box.selected .overwritten.role-canary", "0x4141414141414141", "overwritten")
	tab.Prefer("dark")
	tab.Screenshot("overflow")
}
