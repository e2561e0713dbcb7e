package page_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/page"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
)

const hostile = "</script></title><!--<img src=x onerror=\"document.title='run'\">&amp;"

func sample(t *testing.T) string {
	t.Helper()
	var out bytes.Buffer
	if err := (page.Page{Title: hostile, Files: os.DirFS("testdata/sample"), Data: hostile + "\u202e\x1b"}).Write(&out); err != nil {
		t.Fatal(err)
	}
	return testbed.Write(t, filepath.Join(t.TempDir(), "page.html"), out.Bytes())
}

func TestDataStaysText(t *testing.T) {
	tab := browser.Open(t, sample(t))
	if got, want := tab.Text("p"), hostile+`\u202e\u001b`; got != want {
		t.Errorf("the text is %q, want %q", got, want)
	}
	if got := tab.Eval("document.title + document.images.length"); got != hostile+"0" {
		t.Errorf("the title and the number of images are %q", got)
	}
}

func TestPlaceAndThemeOutliveReload(t *testing.T) {
	browser.Each(t, sample(t), func(t *testing.T, tab *browser.Tab) {
		const background = "getComputedStyle(document.body).backgroundColor"
		light := tab.Eval(background)
		tab.Prefer("dark")
		if dark := tab.Eval(background); dark == light {
			t.Errorf("light and dark are both %s", dark)
		}
		tab.Click(".theme")
		tab.Press("/9" + browser.Enter + browser.Shift + browser.Enter)
		tab.Reload()
		if got := tab.Eval(background); got != light {
			t.Errorf("the button gives %s, want %s", got, light)
		}
		tab.Expect(".found", "19 items")
		tab.Expect(".item.selected", "item 99")
		tab.ExpectInView("h1", ".item.selected")
	}, browser.Laptop)
}

func TestKeysAndTabs(t *testing.T) {
	browser.Each(t, sample(t), func(t *testing.T, tab *browser.Tab) {
		tab.Click(".item")
		tab.Press(browser.ArrowDown + "j")
		if tab.Expect(".item.selected", "item 2"); !tab.Focused(".item.selected") {
			t.Error("the focus did not follow the selection")
		}
		if tab.InView(".own-name") {
			t.Error("a phone shows two panes")
		}
		tab.Click("#tab-text")
		tab.ExpectInView(".own-name")
		tab.Expect(".own-name", "::find")
		tab.Click(".name-heading .link")
		tab.Expect(".name-heading", "int find(int)")

		tab.Resize(browser.Laptop)
		tab.ExpectInView(".item.selected", ".own-name")
		tab.Click("#pane-text p")
		tab.Press(browser.ArrowDown)
		tab.Await(`document.querySelector("#pane-text").scrollTop > 0`)
		tab.Expect(".item.selected", "item 2")
		tab.Press("?")
		tab.Expect("dialog", "Next item")
	}, browser.Phone)
}
