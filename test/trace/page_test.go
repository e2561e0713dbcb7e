package trace_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
)

const longString = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

// server writes the trace of 61 threads, each of which handles 1,000 requests of 1,000 ns. In the
// 41st, one request also waits for 50 ms, and is the only one to call audit, for 3 ns.
func server(t *testing.T) recording {
	t.Helper()
	return written(t, tracefile.Process{ID: 1, PID: 100, Program: "/bin/server"}, func(w *tracefile.Writer) {
		const serve, handle, parse, query, hashInParse, hashInQuery, audit = 1, 2, 3, 4, 5, 6, 7
		class := "net::http::detail::Worker<" + longString + ", std::vector<" + longString + ", std::allocator<" + longString + " > > >::"
		for i, name := range []string{"serve", "handle", "parse", "query", "hash", "hash", "audit"} {
			w.Name(tracefile.Name{
				Site: uint32(i + 1), Callee: tracefile.Place{Function: class + name + "(" + longString + " const&)", File: "/src/server.cpp", Line: len(name)},
				Callers: []tracefile.Place{{Function: "caller()", File: "/src/server.cpp", Line: 101 + i}},
			})
		}
		for thread := range uint32(61) {
			var events []byte
			enter := func(site uint32) {
				events = tracefile.AppendEvent(events, tracefile.Event{Op: tracefile.Enter, Operand: site})
			}
			leave := func(ticks uint64) { events = tracefile.AppendEvent(events, tracefile.Event{Ticks: ticks}) }
			enter(serve)
			for request := range 1000 {
				enter(handle)
				enter(parse)
				enter(hashInParse)
				leave(200)
				leave(300)
				enter(query)
				enter(hashInQuery)
				leave(200)
				if thread == 40 && request == 700 {
					enter(audit)
					leave(3)
					leave(50e6)
				} else {
					leave(200)
				}
				leave(100)
			}
			leave(10)
			events = tracefile.AppendEvent(events, tracefile.Event{Op: tracefile.End})
			w.Events(tracefile.Origin{Stream: thread + 1, Process: 1, Thread: 100 + thread, Name: "worker"}, events)
		}
	})
}

// selectionInView is true if the selected box lies within the timeline's canvas.
const selectionInView = `((c) => { const y = c.lines.indexOf(c.selected.row) * ROW - c.scroller.scrollTop;
	return y >= 0 && y + ROW + c.top <= c.canvas.clientHeight && c.selected.end > c.from && c.selected.start < c.to; })(tracePage.timeline)`

func TestPageFindsTheSlowRequest(t *testing.T) {
	t.Parallel()
	browser.Each(t, server(t).export(t, "html"), func(t *testing.T, tab *browser.Tab) {
		tab.Expect("h1", "305,062 calls of 6 functions in 61 threads")
		tab.Expect(".calls .row", "handle", "50.0 ms", "its usual 1.00 µs", "thread 140", "mostly in", "query")
		tab.ExpectInView("h1", ".search input", ".calls .row .own-name", ".calls .row .number")
		if rows := tab.Eval(`document.querySelectorAll(".calls .row").length`); rows != "1" || strings.Contains(tab.Text("body"), "char_traits") {
			t.Errorf("one delay is listed %s times, or the names are not short", rows)
		}
		tab.Click(".calls .row")
		for range 2 {
			tab.Expect(".details", "handle", "Worker::query 50.0 ms", "Worker::parse 500 ns", "server.cpp :102")
			tab.ExpectInView("#timeline canvas", "#timeline [name=in]", ".details h3")
			tab.Await(selectionInView)
			tab.Reload()
		}
	})
}

func TestPageSearchAndKeys(t *testing.T) {
	t.Parallel()
	browser.Each(t, server(t).export(t, "html")+"#chart=timeline&tab=functions", func(t *testing.T, tab *browser.Tab) {
		// hash is two boxes of the flame graph, and one row of the table.
		tab.Expect(".functions .row:nth-child(2)", "hash", "24.4 ms", "122,000")
		tab.Click(".functions .row:nth-child(2)")
		tab.Expect(".details", "122,000 calls", ":105 ×61,000", ":106 ×61,000")
		tab.Click(".details .name-heading .link")
		tab.Expect(".full-name", "char_traits")

		// A match of 3 ns in 51 ms is painted, and gone to.
		tab.Press("/audit")
		tab.Eval(`tracePage.timeline.showOnly(tracePage.timeline.lanes[40])`)
		tab.Await(`((canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.join().includes("255,143,220"))(tracePage.timeline.canvas)`)
		tab.Eval(`tracePage.timeline.showOnly(undefined)`)
		tab.Press(browser.Enter)
		tab.Expect(".found", "1 of 1 shown")
		tab.Expect(".details", "audit", "3 ns")
		tab.Await(selectionInView)

		canvas := tab.Rect("#timeline canvas")
		tab.Hover(canvas.X+canvas.Width/2, canvas.Y+45)
		tab.Expect(".tip", "serve")
		tab.Eval(`tracePage.timeline.canvas.focus()`)
		tab.Press(browser.ArrowUp)
		if tab.Eval("tip.hidden") != "true" {
			t.Error("the tooltip outlived a key")
		}
		tab.Expect(".details h3", "query")
		tab.Press(browser.ArrowLeft + browser.ArrowDown + browser.Enter)
		tab.Expect(".details h3", "hash")
		tab.Expect("#timeline .status", "220 ns of")
		tab.Click("#timeline [name=out]")
		tab.Expect("#timeline .status", "440 ns of")

		// Two fingers move from 100 to 200 px apart.
		tab.Eval(fmt.Sprintf(`[["pointerdown", 1, 100], ["pointerdown", 2, 200], ["pointermove", 2, 300], ["pointerup", 2, 300], ["pointerup", 1, 100]].forEach(([type, pointerId, x]) =>
			tracePage.timeline.canvas.dispatchEvent(new PointerEvent(type, {pointerId, pointerType: "touch", clientX: %v + x, clientY: %v})))`, canvas.X, canvas.Y+50))
		tab.Expect("#timeline .status", "220 ns of")
	}, browser.Laptop)
}

func TestPageOfTenMillionCalls(t *testing.T) {
	t.Parallel()
	path := synthetic(t, 5_000_000).export(t, "html")
	if size := len(testbed.Read(t, path)); size > 5<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	tab := browser.Open(t, path)
	if spent := tab.CPUTime(); spent > time.Second {
		t.Errorf("it took %v to open", spent)
	}
	tab.Expect("h1", "<b>prog", "10,000,001 calls of 3 functions in 1 thread")
	tab.Expect(".notes", "merges calls under")
	tab.Press("/LEAF")
	tab.Expect(".found", "1 function, 33.3%")

	// The third row of the flame graph is the hostile function, and leaf is the first third of the fourth.
	flame := tab.Rect("#flame canvas")
	tab.Hover(flame.X+50, flame.Y+45)
	tab.Expect(".tip", "<img src=x onerror=alert(1)>", "75.0 ms", "5,000,000 calls")
	tab.ClickAt(flame.X+50, flame.Y+63)
	tab.Expect("#flame .status", "25.0 ms of 75.0 ms")
	tab.Expect(".details", "leaf", "<img src=x")
	if images := tab.Eval("document.images.length"); images != "0" {
		t.Errorf("a name became %s images", images)
	}
	pictures := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		tab.Prefer(scheme)
		tab.Settle()
		pictures[tab.Eval("tracePage.flame.canvas.toDataURL()")] = true
	}
	if len(pictures) != 2 {
		t.Error("the flame graph is alike in light and dark")
	}
}

func TestPageOfACrash(t *testing.T) {
	t.Parallel()
	program, path := recorded.build(t, "doomed.cpp"), filepath.Join(t.TempDir(), "calls.trace")
	backtrail(t, "trace", "record", "--args", "parse", "-o", path, "--", program).Run(t)
	tab := browser.Chromium.Open(t, recording{args: []string{path}}.export(t, "html"), browser.Size{Width: 360, Height: 640})
	tab.Expect(".crash", "Crashed under lookup", "null dereference, SIGSEGV")
	tab.Expect(".details", "lookup", "had not returned when the program crashed", fmt.Sprint("doomed.cpp :", testbed.Line(t, "testdata/doomed.cpp", "lookup")))
	tab.ExpectInView(".crash", "#timeline canvas", ".details h3")
	tab.Await(selectionInView)
	tab.Press("/parse" + browser.Enter)
	tab.Expect(".details", "parse (digit=10)", "unwound", "An exception or a longjmp left it")

	backtrail(t, "trace", "record", "--last", "50", "-o", path, "--", program).Run(t)
	tab = browser.Open(t, recording{args: []string{"--exclude", "tick", path}}.export(t, "html"))
	tab.Click(".notes summary")
	tab.Expect(".notes", "Recorded with --last 50", "Exported with --exclude tick", "Calls inside libraries are folded")
}

func TestPageWithNoCalls(t *testing.T) {
	t.Parallel()
	tab := browser.Open(t, recording{args: append([]string{"--min-duration", "1h"}, synthetic(t, 1).args...)}.export(t, "html"))
	tab.Expect("body", "0 calls", "Exported with --min-duration 1h", "No call is in this trace")
}
