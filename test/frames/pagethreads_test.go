package frames

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
	"github.com/backtrail/backtrail/report"
)

// TestPageOfThreads has a template-heavy program of 61 threads end in several ways.
func TestPageOfThreads(t *testing.T) {
	program := testbed.GCC.Build(t, "testdata/pool.cpp", "-g", "-std=c++17", "-pthread")
	t.Run("exception", func(t *testing.T) {
		path := writePage(t, "run", program, "throw")
		if size := len(testbed.Read(t, path)); size > 2_000_000 {
			t.Errorf("the page has %d bytes", size)
		}
		browser.Each(t, path, exploreException)
	})
	t.Run("deadlock", func(t *testing.T) {
		browser.Each(t, writePage(t, "run", program, "deadlock"), exploreDeadlock, browser.Phone, browser.Desktop)
	})
	t.Run("in the library", func(t *testing.T) {
		path, core := filepath.Join(t.TempDir(), "crash.html"), testbed.GCC.Core(t, program, "sort")
		r := testbed.ParseJSON[report.Report](t, testbed.Backtrail(t, "core", "--json", "--html", path, core).Output(t))
		tab := browser.Open(t, path)
		tab.Expect(".source .current", "@compare")
		tab.Expect(".frame-list", "std::sort")

		// A frame that was asked for is opened, and is never left out.
		last := r.Threads[len(r.Threads)-1]
		id, frame := strconv.Itoa(last.ID), slices.IndexFunc(last.Frames, func(f report.Frame) bool { return f.Name == "std::packaged_task::operator()" })
		tab = browser.Open(t, writePage(t, "core", "--thread", id, "--frame", strconv.Itoa(frame), core))
		tab.Expect(".call-heading", id)
		tab.Expect(".frame.selected", "packaged_task")
		tab.Expect(".box.selected", "arg this")
		exploreCrowd(t, &r)
	})
}

func exploreException(t *testing.T, tab *browser.Tab) {
	if tab.Browser == "chromium" && tab.CPUTime() > time.Second {
		t.Errorf("the page took %v to open", tab.CPUTime())
	}
	tab.ExpectInView("h1", ".name-heading", ".source .current")
	tab.Expect("h1", "nothing caught std::out_of_range")
	tab.Expect(".source .current", "@at")
	tab.Expect(".unset", "rounded = declared further on")
	tab.Screenshot("exception")
	tab.Click(".name-heading .link")
	tab.Expect(".full-name", "priceOf(warehouse::inventory::Item const&")
	tab.Click(".variables summary")
	tab.Await(`document.querySelector(".parts")`)
	tab.Expect(".parts", `name = "part-6000"`, "shelves = std::vector of length 3")

	showPane(tab, "calls")
	tab.Expect(".thread-list", "crashed", "60 threads", "clerk-*", "auditor-*", "worker-*")
	tab.Expect(".fold", "__cxa_throw < std::map::at")
	tab.Click(".fold")
	tab.Press(browser.ArrowDown)
	if !tab.Focused("#frame-0.selected") {
		t.Error("an arrow did not enter the fold")
	}

	// The last thread has its locals, though library frames stand before its own.
	tab.Press("/worker-59" + browser.Enter)
	tab.Reload()
	tab.Expect(".thread-list", "worker-59")
	tab.ExpectInView("h1", ".thread.selected", ".frame.selected .own-name", ".frame.selected .file-label")
	tab.Screenshot("threads")
	tab.Click(".frame.selected")
	tab.ExpectInView("h1", ".source .current")
	tab.Expect(".detail", "@take", `tried = std::vector of length 2 = {"worker-59", "spare"}`)
	text := tab.Eval("stackText()")
	if place := fmt.Sprintf("pool.cpp:%d\n", testbed.Line(t, "testdata/pool.cpp", "take")); !strings.Contains(text, place) || !strings.Contains(text, "\n#0 ") {
		t.Errorf("the stack is copied as\n%s", text)
	}
}

func exploreDeadlock(t *testing.T, tab *browser.Tab) {
	tab.Prefer("dark")
	tab.Expect("h1", "is deadlocked")
	tab.ExpectInView("h1", ".cycle", ".source .current")
	tab.Expect(".cycle", "clerk-0", "clerk-1", "ledger, which", "stock, which")
	tab.Expect(".waits", "4 threads", "each waits for mutex")
	tab.Expect(".source .current", "@inner")
	tab.Screenshot("deadlock")
	owner := tab.Text(".cycle .doing .link")
	tab.Click(".cycle .doing .link")
	showPane(tab, "calls")
	tab.Expect(".call-heading .title-bar", strings.Fields(owner)...)

	tab.Press("/audit")
	tab.Expect(".found", "4 of 61 threads")
	tab.Click(".thread.group")
	tab.Press(browser.End)
	if tab.Expect(".frame.match", "audit"); !tab.Focused(".thread.member.selected:last-child") {
		t.Error("End did not go to the group's last thread")
	}
}

// exploreCrowd multiplies a report's threads up to 10,000, each with values of its own.
func exploreCrowd(t *testing.T, r *report.Report) {
	for id := 1; len(r.Threads) < 10_000; id++ {
		thread := r.Threads[1+id%60]
		thread.ID, thread.Name, thread.Frames = -id, fmt.Sprint("guest-", id), slices.Clone(thread.Frames)
		for i := range thread.Frames {
			thread.Frames[i].Locals = []report.Value{{Name: "id", Value: strings.Repeat(thread.Name, 100)}}
		}
		r.Threads = append(r.Threads, thread)
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil || page.Len() > 10_000_000 {
		t.Fatalf("the page has %d bytes: %v", page.Len(), err)
	}
	tab := browser.Open(t, testbed.Write(t, filepath.Join(t.TempDir(), "crowd.html"), page.Bytes()))
	if took := tab.CPUTime(); took > time.Second {
		t.Errorf("the page took %v to open", took)
	}
	tab.Expect(".detail", "a = 0x0")
	tab.Press("/guest-9939" + browser.Enter)
	tab.Expect(".detail", "@take", "left out, to keep the page small", "--thread -9939 --frame")
}
