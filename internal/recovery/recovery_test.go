package recovery_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/testbed/handmade"
	"github.com/backtrail/backtrail/internal/unwind"
)

const text = 0x4141414141414141

// In this program, left and right cannot be told apart once their frames are gone.
var server = []handmade.Function{
	{Name: "main", Frame: 32, Calls: []string{"log", "serve"}},
	{Name: "serve", Frame: 256, Calls: []string{"request", "choose", "log"}},
	{Name: "request", Frame: 64, Calls: []string{"header"}},
	{Name: "header", Frame: 48, Calls: []string{"copy"}},
	{Name: "choose", Frame: 32, Calls: []string{"left", "right"}},
	{Name: "left", Frame: 80, Calls: []string{"shared"}},
	{Name: "right", Frame: 80, Calls: []string{"shared"}},
	{Name: "shared", Frame: 32, Calls: []string{"copy"}},
	{Name: "log", Frame: 32, Calls: []string{"format"}},
	{Name: "format", Frame: 48, Calls: []string{"copy"}},
	{Name: "copy", Frame: 16, Calls: []string{"move"}},
	{Name: "move", Frame: 16},
}

func overwrite(p *handmade.Process, functions ...string) {
	for _, function := range functions {
		p.Write(p.Slots[function], text)
	}
}

func TestDamagedStacks(t *testing.T) {
	for _, c := range []struct {
		name   string
		damage func(*handmade.Process)
		want   string
	}{
		{"none", func(p *handmade.Process) { p.Enter("serve", "request", "header") }, "header request serve main _start complete"},
		{"one return address", func(p *handmade.Process) {
			p.Enter("serve", "request", "header")
			overwrite(p, "header")
		}, "header request:inferred serve:recovered main:recovered _start:recovered complete"},
		{"two in a row", func(p *handmade.Process) {
			p.Enter("serve", "request", "header")
			overwrite(p, "header", "request")
		}, "header request:inferred serve:inferred main:recovered _start:recovered complete"},
		{"with stale return addresses above it", func(p *handmade.Process) {
			p.Enter("log", "format", "copy")
			p.Leave("format")
			p.Leave("log")
			p.Leave("main")
			p.Enter("serve", "request", "header")
			overwrite(p, "header", "request")
		}, "header request:inferred serve:inferred main:recovered _start:recovered complete"},
		{"already returned through", func(p *handmade.Process) {
			p.Enter("serve", "request", "header", "copy")
			p.Leave("header")
			overwrite(p, "header")
			p.Leave("request")
		}, "?? header:inferred request:inferred serve:recovered main:recovered _start:recovered complete"},
	} {
		for _, arch := range handmade.CPUs {
			t.Run(c.name+" on "+arch.Name, func(t *testing.T) {
				process := handmade.Assemble(t, arch, server...).Run()
				c.damage(process)
				if got := handmade.Describe(recovery.NewWalker(process.Snapshot).Walk(process.Thread)); got != c.want {
					t.Errorf("got  %q\nwant %q", got, c.want)
				}
			})
		}
	}
}

func TestCallersThatFitAlikeLeaveAGap(t *testing.T) {
	for i, want := range []string{
		"shared (112 lost) serve:inferred main:recovered _start:recovered complete",
		"shared (368 lost) main:recovered _start:recovered complete",
	} {
		process := handmade.Assemble(t, handmade.CPUs[i], server...).Run("serve", "choose", "left", "shared")
		overwrite(process, "shared", "left", "choose")
		if got := handmade.Describe(recovery.NewWalker(process.Snapshot).Walk(process.Thread)); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestTwoSurvivingCallsLeaveTheLineOut(t *testing.T) {
	program := slices.Concat([]handmade.Function{
		{Name: "main", Frame: 32, Calls: []string{"small", "large"}},
		{Name: "small", Frame: 32, Calls: []string{"rest"}},
		{Name: "rest", Frame: 224, Calls: []string{"choose"}},
		{Name: "large", Frame: 256, Calls: []string{"choose"}},
	}, server[4:])
	process := handmade.Assemble(t, arm64.Arch, program...).Run("small", "rest")
	process.Leave("small")
	process.Leave("main")
	process.Enter("large", "choose", "left", "shared")
	overwrite(process, "shared", "left", "choose")
	stack := recovery.NewWalker(process.Snapshot).Walk(process.Thread)
	i := slices.IndexFunc(stack.Frames, func(f unwind.Frame) bool { return f.Function() == "main" })
	if i < 0 || !stack.Frames[i].Entry || stack.End != unwind.Complete {
		t.Errorf("want main with no line, got %s", handmade.Describe(stack))
	}
}

// randomProgram has layers of functions, each of which calls some in the next.
func randomProgram(random *rand.Rand) (functions []handmade.Function) {
	const layers, width = 8, 3
	name := func(layer, i int) string { return fmt.Sprintf("f%d_%d", layer, i) }
	functions = append(functions, handmade.Function{Name: "main", Frame: 32, Calls: []string{name(0, 0), name(0, 1)}})
	for n := range layers * width {
		f := handmade.Function{Name: name(n/width, n%width), Frame: 16 * (1 + random.Uint64N(12))}
		for _, i := range random.Perm(width)[:1+random.IntN(2)] {
			if n/width+1 < layers {
				f.Calls = append(f.Calls, name(n/width+1, i))
			}
		}
		functions = append(functions, f)
	}
	return functions
}

func TestRandomDamageInventsNoFrameAndLosesNoSurvivor(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		functions := randomProgram(random)
		truth := []string{"_start", "main"}
		for calls := functions[0].Calls; len(calls) > 0; {
			callee := calls[random.IntN(len(calls))]
			truth = append(truth, callee)
			calls = functions[slices.IndexFunc(functions, func(f handmade.Function) bool { return f.Name == callee })].Calls
		}
		process := handmade.Assemble(t, handmade.CPUs[seed%2], functions...).Run(truth[2:]...)
		first := 3 + random.IntN(len(truth)-3)
		overwrite(process, truth[first:first+1+random.IntN(len(truth)-first)]...)

		stack := recovery.NewWalker(process.Snapshot).Walk(process.Thread)
		var got []string
		for _, frame := range slices.Backward(stack.Frames) {
			got = append(got, frame.Function())
		}
		shown := slices.DeleteFunc(slices.Clone(truth), func(name string) bool { return !slices.Contains(got, name) })
		if stack.End != unwind.Complete || !slices.Equal(got, shown) || !slices.Equal(got[:first-1], truth[:first-1]) {
			t.Errorf("seed %d gives %s, but the calls were %v", seed, handmade.Describe(stack), truth)
		}
	}
}
