package unwind_test

import (
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/testbed/handmade"
	"github.com/backtrail/backtrail/internal/unwind"
)

var server = []handmade.Function{
	{Name: "main", Frame: 32, Calls: []string{"serve", "ping"}},
	{Name: "serve", Frame: 64, Calls: []string{"parse", handmade.Pointer}},
	{Name: "parse", Frame: 48},
	{Name: "handler", Frame: 16, Taken: true},
	{Name: "ping", Frame: 16, Calls: []string{"pong"}},
	{Name: "pong", Frame: 32, Calls: []string{"ping"}},
}

func TestHandmadeStacks(t *testing.T) {
	for _, c := range []struct {
		name     string
		move     func(*handmade.Program, *handmade.Process)
		want     string
		doubtful bool
	}{
		{"in a body", func(_ *handmade.Program, p *handmade.Process) { p.Enter("serve", "parse") }, "parse serve main _start complete", false},
		{"before a prologue", func(_ *handmade.Program, p *handmade.Process) { p.Enter("serve"); p.Call("parse") }, "parse serve main _start complete", false},
		{"through a pointer", func(_ *handmade.Program, p *handmade.Process) { p.Enter("serve", "handler") }, "handler serve main _start complete", false},
		{"through a null pointer", func(_ *handmade.Program, p *handmade.Process) { p.Enter("serve"); p.Call("nothing") }, "?? serve main _start complete", false},
		{"just after a return", func(_ *handmade.Program, p *handmade.Process) {
			p.Enter("serve", "parse")
			p.Leave("serve")
		}, "serve main _start complete", false},
		{"in deep recursion", func(_ *handmade.Program, p *handmade.Process) {
			for range 1000 {
				p.Enter("ping", "pong")
			}
		}, "pong ping[2x999] pong ping main _start complete", false},
		{"cut short", func(_ *handmade.Program, p *handmade.Process) {
			p.Enter("serve", "parse")
			p.Cut(p.Slots["main"])
		}, "parse serve main unreadable", true},
		{"a return address that follows no call", func(program *handmade.Program, p *handmade.Process) {
			p.Enter("serve", "parse")
			p.Write(p.Slots["serve"], program.Return("ping", ""))
		}, "parse serve damaged", true},
	} {
		for _, arch := range handmade.CPUs {
			t.Run(c.name+" on "+arch.Name, func(t *testing.T) {
				program := handmade.Assemble(t, arch, server...)
				process := program.Run()
				c.move(program, process)
				stack, doubtful := unwind.New(process.Snapshot).Walk(process.Thread)
				if got := handmade.Describe(stack); got != c.want || doubtful != c.doubtful {
					t.Errorf("got %q, doubtful %v; want %q, %v", got, doubtful, c.want, c.doubtful)
				}
			})
		}
	}
}

func TestLinks(t *testing.T) {
	for _, arch := range handmade.CPUs {
		program := handmade.Assemble(t, arch, server...)
		walker := unwind.New(program.Run().Snapshot)
		for _, c := range []struct {
			call, running string
			want          unwind.Link
		}{
			{"parse", "parse", unwind.Certain},
			{"parse", "handler", unwind.Broken},
			{handmade.Pointer, "handler", unwind.Possible},
			{handmade.Pointer, "parse", unwind.Broken},
			{"", "parse", unwind.Broken},
		} {
			caller, callee := walker.ReturnPoint(program.Return("serve", c.call)), walker.PointAt(cpu.Exact(program.Start(c.running)))
			if got := walker.LinkOf(caller, callee); got != c.want {
				t.Errorf("on %s the call of %q has link %d to %s, want %d", arch.Name, c.call, got, c.running, c.want)
			}
		}
	}
}
