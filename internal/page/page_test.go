package page_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/page"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
)

func TestDataStaysText(t *testing.T) {
	const hostile = "</script></title><!--<img src=x onerror=\"document.title='run'\">&amp;"
	var out bytes.Buffer
	script := `document.body.append(element("p", "mono", String(pageData())), themeButton());`
	if err := (page.Page{Title: hostile, Script: script, Data: hostile + "\u202e\x1b"}).Write(&out); err != nil {
		t.Fatal(err)
	}
	tab := browser.Open(t, testbed.Write(t, filepath.Join(t.TempDir(), "page.html"), out.Bytes()))
	if got, want := tab.Text("p"), hostile+`\u202e\u001b`; got != want {
		t.Errorf("the text is %q, want %q", got, want)
	}
	if got := tab.Eval("document.title + document.images.length"); got != hostile+"0" {
		t.Errorf("the title and the number of images are %q", got)
	}
	const background = "getComputedStyle(document.body).backgroundColor"
	tab.Prefer("light")
	light := tab.Eval(background)
	tab.Prefer("dark")
	if dark := tab.Eval(background); dark == light {
		t.Errorf("light and dark are both %s", dark)
	}
	tab.Click(".theme")
	if got := tab.Eval(background); got != light {
		t.Errorf("the button gives %s, want %s", got, light)
	}
}
