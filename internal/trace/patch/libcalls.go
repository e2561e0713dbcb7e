package patch

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/symbol"
)

// A library call gets a probe before it, and one where it returns to. Its callee is the PLT stub or the slot that it goes
// through, and none of those is changed. docs/internals/trace-values.md has more.

// plumbing starts the names of the imports that compilers call for their own ends, or for ours.
var plumbing = []string{"__cyg_profile_func_", "backtrail_trace_", "mcount", "_mcount", "__fentry__", "__gmon_start__", "__tls_get_addr"}

// isImport reports whether an address is the stub or the slot of a library's function whose calls are wanted.
func (p *planner) isImport(address uint64) bool {
	if p.Imports == nil || address == 0 || !p.image.InPLT(address) && p.image.Code().Holds(address) {
		return false
	}
	return p.imports.Get(address, func(address uint64) bool {
		name, _ := p.image.Import(address)
		// A library calls the functions that it exports in this way too.
		isOwn := slices.ContainsFunc(p.image.Symbols().Named(name), func(s symbol.Symbol) bool { return p.pieceAt(s.Address) != nowhere })
		return name != "" && !isOwn && !slices.ContainsFunc(plumbing, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) && p.Imports(name)
	})
}

func (p *planner) namesImport(in *cpu.Outline) bool {
	return (in.Direct || in.Use == cpu.AccessesAddress) && p.isImport(in.Target)
}

func (p *planner) recordsImportsOf(caller *piece) bool { return caller.wanted || p.AllCallers }

// findTailCallers marks each piece that may end by jumping to a library, at once or by way of others.
func (p *planner) findTailCallers() {
	targets := make([][]int, len(p.pieces))
	inBatches(len(p.pieces), func(first, end int) {
		for i := first; i < end; i++ {
			own := &p.pieces[i]
			for in := p.Outline(own.Bytes, own.Address); in.Size > 0 && !own.isData; in = p.Outline(own.From(in.End()), in.End()) {
				switch {
				case in.Flow != cpu.Jumps || own.holds(in.Target):
				case p.namesImport(&in):
					own.endsInLibrary = p.recordsImportsOf(own) || own.isPart
				case in.Direct && p.pieceAt(in.Target) != nowhere:
					targets[i] = append(targets[i], p.pieceAt(in.Target))
				}
			}
		}
	})
	sources := make([][]int, len(p.pieces))
	var marked []int
	for i := range p.pieces {
		for _, target := range targets[i] {
			sources[target] = append(sources[target], i)
		}
		if p.pieces[i].endsInLibrary {
			marked = append(marked, i)
		}
	}
	for ; len(marked) > 0; marked = marked[1:] {
		for _, i := range sources[marked[0]] {
			if !p.pieces[i].endsInLibrary {
				p.pieces[i].endsInLibrary, marked = true, append(marked, i)
			}
		}
	}
	p.pointersEndInLibrary = slices.ContainsFunc(p.pieces, func(at piece) bool {
		return at.endsInLibrary && (p.AllCallers || p.image.Code().AddressTaken(at.Address))
	})
}

// findLibraryCalls adds the probes of the function's calls into libraries, and of the returns from those that its callees make last.
func (f *function) findLibraryCalls() {
	for i := range f.instructions {
		in := &f.instructions[i]
		isTail := in.Flow == cpu.Jumps && in.target == nowhere
		if in.unreached || !in.isCall() && !isTail {
			continue
		}
		if f.recordsImportsOf(f.own()) {
			in.callee = f.calleeOf(i)
		}
		if in.callee != 0 && (in.isCall() || f.mayLeave(in)) {
			f.probes = append(f.probes, placedProbe{i, libraryHook})
		}
		if in.isCall() && f.mayEndInLibrary(in) && f.comesBack(i) {
			f.probes = append(f.probes, placedProbe{f.afterLanding(i + 1), returnedHook})
		}
	}
}

func (f *function) mayEndInLibrary(call *instruction) bool {
	if call.callee != 0 || !call.Direct {
		return call.callee != 0 || f.pointersEndInLibrary && (call.Use == cpu.NoAddress || !f.isSlotOfImport(call.Target))
	}
	callee := f.pieceAt(call.Target)
	return callee != nowhere && f.pieces[callee].endsInLibrary
}

func (p *planner) isSlotOfImport(address uint64) bool {
	_, ok := p.image.Import(address)
	return ok
}

// comesBack is false where what follows a call shows that it never returns.
func (f *function) comesBack(call int) bool {
	if call+1 == len(f.instructions) {
		return false
	}
	next := &f.instructions[call+1]
	return next.follows && !next.isPad && next.Flow != cpu.Traps && f.pieceAt(next.Address) == f.pieceAt(f.instructions[call].Address) &&
		f.afterLanding(call+1) < len(f.instructions)
}

// afterLanding passes over an instruction that must stay where an indirect jump lands, as longjmp's does after a call of setjmp.
func (f *function) afterLanding(i int) int {
	if f.instructions[i].Landing {
		return i + 1
	}
	return i
}

// calleeOf returns the stub or the slot through which an instruction goes to a library, or 0.
func (f *function) calleeOf(i int) uint64 {
	in := &f.instructions[i]
	if f.namesImport(&in.Outline) {
		return in.Target
	}
	if in.Direct || in.Use != cpu.NoAddress {
		return 0
	}
	if source, ok := f.valueAfter(i, f.image.Arch.PC, 0); ok && source.loaded && f.isImport(source.address) {
		return source.address
	}
	return 0
}

// libraryPoint returns that of a probe before a library call, or where one returns to.
func (f *function) libraryPoint(p placedProbe) point {
	call := p.instruction
	for p.hook == returnedHook && (call == p.instruction || !f.instructions[call].isCall()) {
		call--
	}
	in := &f.instructions[call]
	at := point{function: in.callee, imported: true, inexact: true}
	if in.isCall() {
		at.from, at.slot = in.End(), -int32(f.image.Arch.PushedByCall())
		at.inexact = f.comesBack(call) && !f.instructions[f.afterLanding(call+1)].moved
	}
	if p.hook == libraryHook {
		name, _ := f.image.Import(in.callee)
		at.data = f.ImportData(in.Address, name)
	}
	return at
}
