package trace

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/names"
)

// version1 is a trace as the first release wrote it, with every kind of chunk,
// definition and event. Every later release must read it: never change it.
func version1() []byte {
	words := func(values ...uint32) (data []byte) {
		for _, value := range values {
			data = binary.LittleEndian.AppendUint32(data, value)
		}
		return data
	}
	file := append([]byte("\x89BTRACE\n"), words(1, 0, 4, 0, 0, 0)...)
	file = append(file, make([]byte, 256-len(file))...)
	chunk := func(kind, used, sealed, sequence uint32, contents string) {
		size := (48 + len(contents) + 7) / 8 * 8
		header := append(words(kind, uint32(size), used, sealed, 3, sequence, 1, 43), "worker\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
		file = append(append(append(file, header...), contents...), make([]byte, size-48-len(contents))...)
	}
	definitions := "" +
		"\x01\x09\x01\x2a\x06/bin/p" + // Process 1 has the ID 42.
		"\x02\x04\x01\x0a\xe8\x07" + "\x02\x04\x01\x6e\xb0\x09" + // Ticks 10 and 110 are at 1,000 and 1,200 ns.
		"\x03\x0d\x02\x01\x70\x02\xab\xcd\x06/bin/p" + // A module,
		"\x04\x08\x01\x02\x10\x00\x20\x02\x18\x00" + // and a site in it.
		"\x05\x04main" + "\x05\x03p.c" + "\x05\x01f" +
		"\x06\x06\x01\x00\x01\x02\x07\x00" + // Site 1 is main, at p.c:7.
		"\x06\x0a\x02\x00\x03\x02\x03\x01\x01\x02\x09\xff" + // Site 2 is f, called from p.c:9, and has a field of the future.
		"\x7f\x02??" // So is this tag,
	chunk(2, uint32(len(definitions)), 0, 0, definitions)
	chunk(99, 4, 0, 0, "????") // and this kind.
	file = append(file, make([]byte, 304)...)
	// Enter main at tick 15, enter f at 16, return at 19; the seal leaves out the last event.
	chunk(1, 7, 6, 0, "\x1f\x01"+"\x03\x02"+"\x06"+"\x03\x02")
	// These are 16 bytes, of which 03 02 enters f after a tick and 02 returns after
	// another: 03 02 02, four times, then 03 02 03 02. Each byte's code is its low bit.
	chunk(3, 14, 0, 1, "\x10"+"\x82\x00\x10"+"\x01\x00\x01\x00\x01\x00"+"\x19\x12\x14\x1a")
	// Unwind two calls after 4 ticks, and end the thread after 200.
	chunk(1, 7, 0, 2, "\x09\x00\x02"+"\x91\x03\x00\x00")
	return append(file, make([]byte, 1024-len(file))...)
}

func pattern(expression string) *names.Pattern {
	p, _ := names.Compile(expression)
	return p
}

func read(data []byte) (*Trace, error) {
	return New("test.trace", bytes.NewReader(data), int64(len(data)), nil)
}

// describe lists a trace's calls.
func describe(t *Trace, filter Filter) (lines []string, _ error) {
	for _, thread := range t.Select(filter) {
		for c, err := range t.Calls(thread, filter) {
			if err != nil {
				return lines, err
			}
			lines = append(lines, fmt.Sprint(c.Depth, " ", c.Function.Name, " ", c.Start, "+", c.Duration, " ", c.Ended))
		}
	}
	return lines, nil
}

func TestVersion1(t *testing.T) {
	trace, err := read(version1())
	if err != nil {
		t.Fatal(err)
	}
	got, err := describe(trace, Filter{})
	want := []string{
		"0 main 10+436 open", "1 f 12+6 return", "1 f 20+2 return", "1 f 24+2 return", "1 f 28+2 return", "1 f 32+2 return",
		"1 f 36+10 unwound", "2 f 38+8 unwound",
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil || trace.Incomplete != "" {
		t.Fatal(err, trace.Incomplete, diff)
	}
	thread, site := trace.Threads[0], trace.sites[2]
	if got := fmt.Sprint(thread.Process, thread.ID, thread.Name, thread.Program, site.Function.Name, site.Function.File, site.Function.Line, site.Caller); got != "42 43worker/bin/pfp.c3 {main p.c 9}" {
		t.Error(got)
	}
}

// Version 2 adds gaps. They leave the calls that were recorded as they are.
func TestVersion2(t *testing.T) {
	data := version1()
	data[8], data[12] = 2, 64
	const gap = "\x07\x0e\x2c\x06/bin/q\x05is so"
	chunk := make([]byte, 48)
	chunk[0], chunk[4], chunk[8] = 2, 64, byte(len(gap))
	trace, err := read(slices.Concat(data, chunk, []byte(gap)))
	if err != nil {
		t.Fatal(err)
	}
	if calls, _ := describe(trace, Filter{}); trace.Incomplete != "/bin/q (process 44) is so" || len(calls) != 8 || calls[0] != "0 main 10+436 open" {
		t.Error(trace.Incomplete, calls)
	}
}

func TestLaterVersionIsRefused(t *testing.T) {
	data := version1()
	data[8] = tracefile.Version + 1
	if _, err := read(data); err == nil || !strings.Contains(err.Error(), "use a newer one") {
		t.Error(err)
	}
}

// node is a call in a model of a trace.
type node struct {
	function   int
	start, end int64
	children   []*node
}

var functionNames = []string{"a", "b", "c", "ab"}

// The last two functions are a library's.
var functionFiles = []string{"p.c", "p.c", "/usr/include/l.h", "/usr/include/l.h"}

func drawCalls(t *rapid.T, now *int64, depth int) (nodes []*node) {
	gap := rapid.OneOf(rapid.Int64Range(0, 70), rapid.Int64Range(0, 1<<33))
	for range rapid.IntRange(0, max(4-depth/2, 0)/(1+depth/3)).Draw(t, "calls") {
		*now += gap.Draw(t, "gap")
		n := &node{function: rapid.IntRange(0, len(functionNames)-1).Draw(t, "function"), start: *now}
		n.children = drawCalls(t, now, depth+1)
		*now += gap.Draw(t, "gap")
		n.end, nodes = *now, append(nodes, n)
	}
	return nodes
}

// write returns the trace of some calls, in chunks of about some size.
func write(t interface{ Fatal(...any) }, path string, nodes []*node, chunkSize int) []byte {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w, _ := tracefile.NewWriter(file, tracefile.Header{})
	w.Clock(tracefile.Clock{Process: 1})
	w.Clock(tracefile.Clock{Process: 1, Ticks: 1, Nanoseconds: 1})
	// Sites of one, two and three bytes.
	site := func(function int) uint32 { return []uint32{1, 127, 128, 20000}[function] }
	for i, name := range functionNames {
		w.Name(tracefile.Name{Site: site(i), Callee: Place{Function: name, File: functionFiles[i]}})
	}
	origin := tracefile.Origin{Stream: 2, Process: 1}
	var events []byte
	var now int64
	emit := func(at int64, op tracefile.Op, operand uint32) {
		events, now = tracefile.AppendEvent(events, tracefile.Event{Ticks: uint64(at - now), Op: op, Operand: operand}), at
		if len(events) >= chunkSize {
			w.Events(origin, events)
			events = events[:0]
		}
	}
	var walk func([]*node)
	walk = func(nodes []*node) {
		for _, n := range nodes {
			emit(n.start, tracefile.Enter, site(n.function))
			walk(n.children)
			emit(n.end, tracefile.Return, 0)
		}
	}
	walk(nodes)
	w.Events(origin, events)
	closeErr := w.Close()
	data, err := os.ReadFile(path)
	if err != nil || closeErr != nil {
		t.Fatal(err, closeErr)
	}
	return data
}

// lift drops the calls that a test holds for, given each and its caller, and moves their callees up.
func lift(nodes []*node, caller *node, drop func(n, caller *node) bool) (kept []*node) {
	for _, n := range nodes {
		if children := lift(n.children, n, drop); drop(n, caller) {
			kept = append(kept, children...)
		} else {
			kept = append(kept, &node{n.function, n.start, n.end, children})
		}
	}
	return kept
}

func matches(pattern *names.Pattern, n *node) bool {
	return pattern != nil && pattern.Match(functionNames[n.function])
}

// prune applies a filter to a model, in the plainest way.
func prune(nodes []*node, f Filter) []*node {
	var roots func([]*node) []*node
	roots = func(nodes []*node) (found []*node) {
		for _, n := range nodes {
			if f.Function == nil || matches(f.Function, n) {
				found = append(found, n)
			} else {
				found = append(found, roots(n.children)...)
			}
		}
		return found
	}
	nodes = lift(roots(nodes), nil, func(n, caller *node) bool {
		return matches(f.Exclude, n) || f.Fold && n.function >= 2 && caller != nil && caller.function >= 2 && !matches(f.Function, n)
	})
	from, to := int64(f.From), int64(f.To)
	if to == 0 {
		to = maxTime
	}
	var trim func([]*node, int) []*node
	trim = func(nodes []*node, depth int) (kept []*node) {
		for _, n := range nodes {
			children := trim(n.children, depth+1)
			overlaps := (n.end > from || n.start >= from || len(children) > 0) && n.start < to
			if (f.Depth == 0 || depth < f.Depth) && n.end-n.start >= int64(f.MinDuration) && overlaps {
				kept = append(kept, &node{n.function, max(n.start, from), min(n.end, to), children})
			}
		}
		return kept
	}
	return trim(nodes, 0)
}

// expected returns what describe and Totals should say of a model.
func expected(nodes []*node) (lines []string, totals map[string][3]int64) {
	totals = map[string][3]int64{}
	var walk func([]*node, []int)
	walk = func(nodes []*node, above []int) {
		for _, n := range nodes {
			name, duration := functionNames[n.function], n.end-n.start
			lines = append(lines, fmt.Sprint(len(above), " ", name, " ", n.start, "+", duration, " return"))
			total := totals[name]
			if total[0]++; !slices.Contains(above, n.function) {
				total[1] += duration
			}
			total[2] += duration
			for _, child := range n.children {
				total[2] -= child.end - child.start
			}
			totals[name] = total
			walk(n.children, append(above, n.function))
		}
	}
	walk(nodes, nil)
	return lines, totals
}

func check(t interface{ Fatal(...any) }, data []byte, nodes []*node, filter Filter) {
	trace, err := read(data)
	if err != nil {
		t.Fatal(err)
	}
	wantLines, wantTotals := expected(prune(nodes, filter))
	if lines, err := describe(trace, filter); err != nil || !slices.Equal(wantLines, lines) {
		t.Fatal(err, cmp.Diff(wantLines, lines))
	}
	totals, totalsErr := trace.Totals(filter)
	tree, treeErr := trace.Tree(filter)
	if totalsErr != nil || treeErr != nil {
		t.Fatal(totalsErr, treeErr)
	}
	got, fromTree := map[string][3]int64{}, map[string][3]int64{}
	for _, total := range totals {
		got[total.Name] = [3]int64{total.Calls, total.Time, total.Self}
	}
	for i, n := range tree.Nodes[1:] {
		sum := fromTree[n.Function.Name]
		if !slices.Contains(tree.Path(nil, i+1)[1:], n.Function) {
			sum[1] += n.Time
		}
		fromTree[n.Function.Name] = [3]int64{sum[0] + n.Calls, sum[1], sum[2] + n.Self}
	}
	if diff := cmp.Diff(wantTotals, got) + cmp.Diff(wantTotals, fromTree); diff != "" {
		t.Fatal(diff)
	}
}

func TestAgreesWithAModel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.trace")
	rapid.Check(t, func(t *rapid.T) {
		var end int64
		nodes := drawCalls(t, &end, 0)
		from := time.Duration(rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(0, end)).Draw(t, "from"))
		check(t, write(t, path, nodes, rapid.IntRange(1, 100).Draw(t, "chunk")), nodes, Filter{
			Function: rapid.SampledFrom([]*names.Pattern{nil, pattern("b"), pattern("^a$")}).Draw(t, "pattern"),
			Exclude:  rapid.SampledFrom([]*names.Pattern{nil, pattern("^b"), pattern("c")}).Draw(t, "exclude"),
			Fold:     rapid.Bool().Draw(t, "fold"),
			From:     from, To: rapid.SampledFrom([]time.Duration{0, from + 1, from + 100, from + 1<<33}).Draw(t, "to"),
			Depth:       rapid.IntRange(0, 4).Draw(t, "depth"),
			MinDuration: rapid.SampledFrom([]time.Duration{0, 50, 1 << 30}).Draw(t, "least"),
		})
	})
}

// wideCalls has calls with about as many below them as the window holds.
func wideCalls() []*node {
	var now int64
	root := &node{}
	for _, inner := range []int{window - 2, window - 1, window, window + 1, 3} {
		n := &node{function: 1, start: now}
		for range inner {
			n.children, now = append(n.children, &node{function: 2, start: now + 1, end: now + 3}), now+4
		}
		n.end, root.end, root.children = now, now, append(root.children, n)
	}
	return []*node{root}
}

func TestCallsLongerThanTheWindow(t *testing.T) {
	nodes := wideCalls()
	check(t, write(t, filepath.Join(t.TempDir(), "wide.trace"), nodes, tracefile.MaxEvents/2), nodes, Filter{})
}

func TestReadsUpToAnyCut(t *testing.T) {
	data := version1()
	before := 0
	for size := tracefile.BlockSize; size < len(data); size++ {
		trace, err := read(data[:size])
		if err != nil {
			t.Fatal(size, err)
		}
		lines, err := describe(trace, Filter{})
		if err != nil || trace.Incomplete != "the file is cut short" || len(lines) < before {
			t.Fatal(size, err, trace.Incomplete, lines)
		}
		before = len(lines)
	}
	if before != 8 {
		t.Errorf("with only padding cut off, %d calls are left", before)
	}
}

func FuzzTrace(f *testing.F) {
	f.Add(version1())
	f.Add(write(f, filepath.Join(f.TempDir(), "seed.trace"), []*node{{1, 1, 900, []*node{{2, 2, 3, nil}}}}, 4))
	f.Fuzz(func(t *testing.T, data []byte) {
		trace, err := read(data)
		if err != nil {
			return
		}
		lines, _ := describe(trace, Filter{})
		totals, err := trace.Totals(Filter{})
		var calls int64
		for _, total := range totals {
			calls += total.Calls
		}
		// The totals leave out what came before the calls that --last kept.
		if err == nil && trace.Last == 0 && calls != int64(len(lines)) {
			t.Errorf("%d calls are counted, and %d listed", calls, len(lines))
		}
		_, _ = trace.Tree(Filter{MinDuration: 3, Depth: 4, From: 12, To: 30, Fold: true})
		_, _ = trace.Slowest(Filter{}, 2, true)
		_, _ = trace.Callers(Filter{}, trace.Functions, true)
		if diff, err := Compare([2]*Trace{trace, trace}, Filter{}); err == nil && diff.Parting != nil {
			t.Errorf("a trace parts from itself: %+v", diff.Parting)
		}
	})
}
