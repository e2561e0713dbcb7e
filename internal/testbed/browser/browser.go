// Package browser opens our pages in a headless Chromium and Firefox, for tests.
//
// A browser is slow to start, so a test binary starts each once, and its tests take turns at one tab.
package browser

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

// timeout only ends a test that would hang.
const timeout = 3 * time.Minute

// Browser is a kind of browser.
type Browser struct {
	Name    string
	program string
	start   func() (driver, error)
}

// The browsers that the pages are tested in.
var (
	Chromium = Browser{"chromium", "chromium", sync.OnceValues(startChromium)}
	Firefox  = Browser{"firefox", "firefox-esr", sync.OnceValues(startFirefox)}
)

// Size is that of a window, in CSS pixels.
type Size struct{ Width, Height int }

// The windows that the pages are tested in.
var (
	Phone   = Size{390, 844}
	Laptop  = Size{1024, 700}
	Desktop = Size{1440, 900}
)

// driver is what the browsers' protocols differ in.
type driver interface {
	navigate(url string) error
	// eval awaits an expression that gives a string.
	eval(expression string) (string, error)
	resize(size Size) error
	prefer(scheme string) error
	press(key rune, shift bool) error
	// mouse moves to the first point, and if it is to press, holds the button from there to the last.
	mouse(press bool, path ...Point) error
	screenshot() ([]byte, error)
}

// Open shows a file in Chromium, on a desktop.
func Open(t testing.TB, path string) *Tab {
	t.Helper()
	return Chromium.Open(t, path, Desktop)
}

// Each runs a subtest on a file in each browser, at each size: by default a phone's, a laptop's and a desktop's.
func Each(t *testing.T, path string, test func(t *testing.T, tab *Tab), sizes ...Size) {
	t.Helper()
	if len(sizes) == 0 {
		sizes = []Size{Phone, Laptop, Desktop}
	}
	for _, b := range []Browser{Chromium, Firefox} {
		for _, size := range sizes {
			t.Run(fmt.Sprintf("%s-%d", b.Name, size.Width), func(t *testing.T) { test(t, b.Open(t, path, size)) })
		}
	}
}

// Open shows a file, whose path may end in "#" and a place, in place of any that the test had open.
// The test fails if the page ever throws or breaks its security policy, as any request would.
func (b Browser) Open(t testing.TB, path string, size Size) *Tab {
	t.Helper()
	testbed.Need(t, b.program)
	takeTurn(t)
	d, err := b.start()
	if err != nil {
		t.Fatal(err)
	}
	tab := &Tab{t: t, driver: d, Browser: b.Name}
	tab.leave()
	tab.Resize(size)
	tab.Prefer("light")
	tab.visit("file://" + path)
	t.Cleanup(func() {
		tab.Eval(`location.protocol === "file:" && localStorage.clear()`)
		tab.leave()
	})
	return tab
}

var turn struct {
	sync.Mutex
	// holder maps the name of the test whose turn it is to true.
	holder sync.Map
}

// takeTurn waits until no other test uses a browser. A subtest shares its parent's turn.
func takeTurn(t testing.TB) {
	parts := strings.Split(t.Name(), "/")
	for i := range parts {
		if _, ok := turn.holder.Load(strings.Join(parts[:i+1], "/")); ok {
			return
		}
	}
	turn.Lock()
	turn.holder.Store(t.Name(), true)
	t.Cleanup(func() {
		turn.holder.Clear()
		turn.Unlock()
	})
}

// lifelines holds the pipes whose closing, when the test binary ends in any way, ends the browsers.
var lifelines []io.Closer

// launch starts a browser whose files are in a folder, and connects to the address that it announces.
func launch(folder, pathInAddress string, command ...string) (*connection, error) {
	const keeper = `"$@" & read _; kill $!; wait; rm -rf "$0"`
	cmd := exec.CommandContext(context.Background(), "sh", append([]string{"-c", keeper, folder}, command...)...)
	cmd.Env = append(os.Environ(), "HOME="+folder, "TMPDIR="+folder, "MOZ_CRASHREPORTER_DISABLE=1", "MOZ_REMOTE_SETTINGS_DEVTOOLS=1")
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	lifelines = append(lifelines, lifeline)
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd.Stderr = input
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if err := output.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	announcement := regexp.MustCompile(`listening on (ws://\S+)`)
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); said = append(said, lines.Text()) {
		if match := announcement.FindStringSubmatch(lines.Text()); match != nil {
			_ = output.SetReadDeadline(time.Time{})
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return dial(match[1] + pathInAddress)
		}
	}
	return nil, fmt.Errorf("%s did not start:\n%s", command[0], strings.Join(said, "\n"))
}
