// Package browser opens our pages in a headless Chromium, for tests.
package browser

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/backtrail/backtrail/internal/testbed"
)

const timeout = 5 * time.Minute

// Tab is an open page.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Open shows a file. The test fails if the page ever throws or breaks its
// security policy, as any request would.
func Open(t testing.TB, path string) *Tab {
	t.Helper()
	testbed.Need(t, "chromium")
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(timeout),
		// Chromium cannot use its sandbox as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, expire := context.WithTimeout(context.Background(), timeout)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	t.Cleanup(func() {
		closeTab()
		stop()
		expire()
	})
	tab, console := &Tab{t, ctx}, chromedp.Console(ctx)
	Run(tab, chromedp.Navigate("file://"+path))
	t.Cleanup(func() {
		const last = "the test is over"
		tab.Eval("console.log(" + strconv.Quote(last) + ")")
		for message, err := range console {
			if err != nil || message.Text == last {
				break
			}
			t.Errorf("the page's console has: %s %s", message.Type, message.Text)
		}
	})
	return tab
}

// Run does anything that chromedp can.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := chromedp.Run(tab.ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Eval returns the value of a JavaScript expression, as a string.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	return Run(tab, chromedp.Evaluate[string]("String("+expression+")"))
}

// Text returns the visible text of the first element that a selector matches.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return tab.Eval("document.querySelector(" + strconv.Quote(selector) + ").innerText")
}

// Click clicks the first element that a selector matches.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	// chromedp would wait for a missing element until the time is up.
	tab.Text(selector)
	Run(tab, chromedp.Click(chromedp.CSS(selector)))
}

// Press types keys, such as kb.ArrowDown.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	Run(tab, chromedp.KeyEvent(keys))
}

// Prefer sets the system's colour scheme: "light" or "dark".
func (tab *Tab) Prefer(scheme string) {
	tab.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		tab.t.Fatal(err)
	}
}

// Screenshot saves a picture of the window as NAME.png, if BACKTRAIL_SCREENSHOTS names a folder.
func (tab *Tab) Screenshot(name string) {
	tab.t.Helper()
	if dir := os.Getenv("BACKTRAIL_SCREENSHOTS"); dir != "" {
		testbed.Write(tab.t, filepath.Join(dir, name+".png"), Run(tab, chromedp.CaptureScreenshot()))
	}
}
