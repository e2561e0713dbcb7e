package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// sampled is a frame of a real stack, as dladdr describes it.
type sampled struct {
	address, base, functionStart uint64
	module, function             string
}

// sample returns distinct stacks of a running program. Each starts with the handler, its trampoline and the interrupted pc.
func sample(b *testing.B, count int, command ...string) (stacks [][]sampled) {
	sampler := testbed.GCC.Build(b, "testdata/sampler.c", "-shared", "-fPIC", fmt.Sprint("-DSAMPLES=", 2*count))
	seen := map[string]bool{}
	for text := range strings.SplitSeq(testbed.Command{Args: command, Env: []string{"LD_PRELOAD=" + sampler}}.Output(b), "\n\n") {
		var stack []sampled
		for line := range strings.Lines(text) {
			var f sampled
			if _, err := fmt.Sscanf(line, "%x %s %x %s %x", &f.address, &f.module, &f.base, &f.function, &f.functionStart); err != nil {
				b.Fatal(err)
			}
			stack = append(stack, f)
		}
		if len(stack) >= 2+fewestFrames && !seen[text] && len(stacks) < count {
			seen[text], stacks = true, append(stacks, stack)
		}
	}
	return stacks
}

const (
	fewestFrames = 4
	traceHeading = "Native frames:"
)

// traceLayouts write frame i of a stack that starts at the pc. They range from all the facts to a bare address.
var traceLayouts = []func(i int, f sampled) string{
	func(_ int, f sampled) string {
		return fmt.Sprintf("%s(+%#x) [%#x]\n", f.module, f.address-f.base, f.address)
	},
	func(i int, f sampled) string {
		return fmt.Sprintf("#%-2d 0x%016x n/a (%s + %#x)\n", i, f.address, filepath.Base(f.module), f.address-f.base)
	},
	func(_ int, f sampled) string {
		return fmt.Sprintf("C  [%s+%#x]\n", filepath.Base(f.module), f.address-f.base)
	},
	func(_ int, f sampled) string { return fmt.Sprintf("%s+%#x\n", f.module, f.address-f.base) },
	func(i int, f sampled) string {
		return fmt.Sprintf("==7==    by %#X: ??? (in %s)\n", f.address-uint64(min(i, 1)), f.module)
	},
	func(i int, f sampled) string { return fmt.Sprintf("#%d  %#x in ???\n", i, f.address-uint64(min(i, 1))) },
	func(i int, f sampled) string { return fmt.Sprintf("#%d  0x%016x in ?? ()\n", i, f.address) },
	func(i int, f sampled) string {
		return fmt.Sprintf("%2d: %#x %s\n", i+1, f.address, strings.TrimPrefix(f.function, "-"))
	},
	func(_ int, f sampled) string { return fmt.Sprintf("%#x\n", f.address) },
	func(_ int, f sampled) string { return fmt.Sprintf("%#x ", f.address) },
}

// writeTraces writes each stack in the next layout, cut to some length. It counts the frames that are the program's.
func writeTraces(stacks [][]sampled, program string) (log string, own int) {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for n, stack := range stacks {
		stack = stack[2:]
		text.WriteString(traceHeading + "\n")
		for i, f := range stack[:fewestFrames+random.IntN(len(stack)-fewestFrames+1)] {
			if f.module == program {
				f.module, own = "/srv/"+filepath.Base(program), own+1
			}
			text.WriteString(traceLayouts[n%len(traceLayouts)](i, f))
		}
		text.WriteString("\nrestarting\nstarted\nlistening\nready\n")
	}
	return text.String(), own
}

// namesFrom decodes a log with one program, and returns the frames that it names.
func namesFrom(b *testing.B, program string, log io.Reader) []report.Frame {
	command := exec.Command("nice", testbed.Binary(b), "decode", "--json", "--sysroot", b.TempDir(), "-e", program)
	command.Stdin, command.Env = log, append(os.Environ(), "BACKTRAIL_CACHE=off", "DEBUGINFOD_URLS=")
	output, err := command.Output()
	var result struct{ Frames []report.Frame }
	if err != nil || json.Unmarshal(output, &result) != nil {
		b.Fatalf("decode failed with %s: %v", program, err)
	}
	return slices.DeleteFunc(result.Frames, func(f report.Frame) bool {
		return f.Function == "" || filepath.Base(f.Module) != filepath.Base(program)
	})
}

// scriptLoops builds a program, and then others from the same source: two whose code has moved, and one with other flags.
func scriptLoops(b *testing.B) (program string, others []string) {
	const engine = "/usr/share/duktape"
	testbed.Need(b, engine)
	link := func(object string, padding int) string {
		pad := testbed.Write(b, filepath.Join(b.TempDir(), "pad.s"), fmt.Sprintf(".text\n.skip %d, 0x90\n.section .note.GNU-stack\n", padding))
		return testbed.GCC.Build(b, "testdata/script_loop.c", "-g", "-I"+engine, pad, object, "-lm", "-rdynamic")
	}
	object := testbed.GCC.Build(b, engine+"/duktape.c", "-g", "-O1", "-c")
	return link(object, 0), []string{link(object, 16), link(object, 357), link(testbed.GCC.Build(b, engine+"/duktape.c", "-g", "-c"), 0)}
}

func BenchmarkDecodeWrongNames(b *testing.B) {
	const gdb, redis, perf, releasePython = "/usr/bin/gdb", "/usr/bin/redis-server", "/usr/bin/perf", "/usr/bin/python3.11"
	const script = "import ast, json, re, inspect\nwhile True:\n for m in json.decoder, re, inspect: json.loads(json.dumps(ast.dump(ast.parse(inspect.getsource(m)))))"
	testbed.Need(b, testbed.Python, gdb, redis, perf, releasePython)
	loop, rebuilt := scriptLoops(b)
	traces, frames, named, wrong, unmoved := 0, 0, 0, 0, 0
	for _, subject := range []struct{ command, others []string }{
		{[]string{loop}, append(rebuilt, gdb, redis, testbed.Python)},
		{[]string{testbed.Python, "-c", script}, []string{releasePython, perf, loop}},
	} {
		program := subject.command[0]
		stacks := sample(b, 5000*scale(), subject.command...)
		log, own := writeTraces(stacks, program)
		traces, frames = traces+len(stacks), frames+own
		right := namesFrom(b, program, strings.NewReader(log))
		for _, f := range right {
			if !f.Inlined {
				named++
			}
		}
		for _, other := range subject.others {
			ofReturns, ofPCs := countWrong(log, namesFrom(b, other, strings.NewReader(log)), right)
			wrong, unmoved = wrong+ofReturns, unmoved+ofPCs
		}
	}
	atLeast(fmt.Sprintf("decode, frames named in %d real traces", traces), 100*float64(named)/float64(frames), 98, "%")
	atMost("decode, wrong names from other builds and programs", float64(wrong), 0, "frames")
	atMost("decode, wrong pcs where no return address has moved", float64(unmoved), float64(traces)/1000, "frames")
}

// countWrong counts the frames whose function or line is not the right build's. It counts apart a trace's first
// frame if all the others are right: the log cannot show a rebuild that has moved only the interrupted function.
func countWrong(log string, got, right []report.Frame) (wrong, onlyPCs int) {
	key := func(f report.Frame) string { return fmt.Sprint(f.LogLine, *f.Offset, f.Function, f.Line) }
	isRight := map[string]bool{}
	for _, f := range right {
		isRight[key(f)] = true
	}
	lines := strings.Split(log, "\n")
	for i, f := range got {
		caller := slices.IndexFunc(got[i:], func(other report.Frame) bool { return other.LogLine == f.LogLine+1 })
		switch {
		case isRight[key(f)]:
		case lines[f.LogLine-2] == traceHeading && caller >= 0 && isRight[key(got[i+caller])]:
			onlyPCs++
		default:
			wrong++
		}
	}
	return wrong, onlyPCs
}

// writeOrdinaryLog writes lines that are full of numbers, but hold no trace. Many of the numbers lie in a program's code.
func writeOrdinaryLog(to io.Writer, size int) {
	random := rand.New(rand.NewPCG(3, 4))
	layouts := []string{
		"session=%#x request=%08x", "freed the object at %#x (%#x bytes)", "[%#x] worker %08x started", "copy %#x -> %#x", "span %016x parent %016x",
		"mapped %#x-%#x", "job #7 %#x done in %#x ticks", `{"ptr":"%#x","trace_id":"%016x"}`, "regs: %08x %08x", "[h264 @ %#x] frame %#x is late",
		"seek to index+%#x of %#x", "commit %012x by %08x", "free list: %#x %#x %#[1]x", "cache /var/cache/shop.db [%#x] holds %#x", "lock(%#x, %#x) = 0",
	}
	number := func() uint64 {
		bases := []uint64{0, 0x400000, 0x400000, 0x55d0c4a00000, 0x7f21a4000000, random.Uint64()}
		return bases[random.IntN(len(bases))] + random.Uint64N(1<<22)
	}
	out := bufio.NewWriter(to)
	defer out.Flush()
	var line bytes.Buffer
	for written, layout := 0, ""; written < size; written += line.Len() {
		// Lines of one kind come in runs, as frames do.
		if line.Reset(); layout == "" || random.IntN(4) == 0 {
			layout = layouts[random.IntN(len(layouts))]
		}
		fmt.Fprintf(&line, "2026-03-01T12:00:07.%06dZ web-1 shop[4182]: INFO ", random.IntN(1e6))
		fmt.Fprintf(&line, layout, number(), number())
		line.WriteByte('\n')
		if _, err := out.Write(line.Bytes()); err != nil {
			return
		}
	}
}

func BenchmarkDecodeOrdinaryLogs(b *testing.B) {
	const gdb, half = "/usr/bin/gdb", 500e6
	testbed.Need(b, testbed.Python, gdb)
	wrong := 0
	for _, program := range []string{testbed.Python, gdb} {
		log, feed := io.Pipe()
		go func() {
			writeOrdinaryLog(feed, half*scale())
			feed.Close()
		}()
		wrong += len(namesFrom(b, program, log))
	}
	atMost(fmt.Sprintf("decode, names in %d GB of pointers and IDs", scale()), float64(wrong), 0, "frames")
}
