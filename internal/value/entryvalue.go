package value

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/symbol"
)

// maxEntryNesting bounds the callers that one value is traced back through.
const maxEntryNesting = 1000

// entryKey is one thing that a frame's function was passed.
type entryKey struct {
	frame     int
	register  cpu.Register
	parameter uint64
	// data asks for what the argument pointed at.
	data bool
}

type entryResult struct {
	value uint64
	ok    bool
}

func (m machine) EntryValue(register cpu.Register, size int) (uint64, bool) {
	return m.f.entryValue(entryKey{frame: m.f.Index, register: register, data: size != 0})
}

func (m machine) Parameter(offset uint64) (uint64, bool) {
	if m.f.Scope.Links == nil {
		return 0, false
	}
	return m.f.entryValue(entryKey{frame: m.f.Index, parameter: m.f.Scope.Links.ParameterID(offset)})
}

// entryValue asks the caller what it passed. The answers of callers further out are
// kept, since a recursion hands one value down through every frame.
func (f *Frame) entryValue(key entryKey) (uint64, bool) {
	result, known := f.passed[key]
	if !known && f.nesting < maxEntryNesting {
		f.nesting++
		result.value, result.ok = f.askCaller(key)
		if f.nesting--; f.nesting > 0 {
			f.passed[key] = result
		}
	}
	return result.value, result.ok
}

func (f *Frame) askCaller(key entryKey) (uint64, bool) {
	if _, adjoins := f.RealCaller(f.Index); !adjoins || f.Scope.Links == nil {
		return 0, false
	}
	caller := f.Stack.Frame(f.Index+1, min(f.detail, debuginfo.Locals))
	if caller.Scope.Links == nil {
		return 0, false
	}
	call := caller.Scope.Links.Call(caller.PC.Address() - caller.Module.Bias)
	if call == nil {
		return 0, false
	}
	i := slices.IndexFunc(call.Passed, func(p debuginfo.Passed) bool {
		return p.Parameter == key.parameter && (p.Parameter != 0 || p.Register == key.register)
	})
	if i < 0 || !caller.callsDirectly(call, f) || f.Scope.Links.MayTailCallItself() {
		return 0, false
	}
	expr := call.Passed[i].Value
	if key.data {
		expr = call.Passed[i].Data
	}
	value, err := dwarfexpr.Value(expr, &caller.context)
	return value, err == nil
}

// callsDirectly reports whether one of the frame's calls went straight to a callee's
// function. If it went elsewhere, a tail call has changed the arguments since.
func (f *Frame) callsDirectly(call *debuginfo.Call, callee *Frame) bool {
	m, entry := callee.Module, callee.Scope.Entry
	switch {
	case call.Entry != 0:
		return m == f.Module && call.Entry == entry
	case call.Linkage != "":
		symbols := m.Image().Symbols()
		if s, ok := symbols.At(entry); ok && s.Name == call.Linkage {
			return true
		}
		return slices.ContainsFunc(symbols.Named(call.Linkage), func(s symbol.Symbol) bool { return s.Address == entry })
	}
	target, err := dwarfexpr.Value(call.Target, &f.context)
	return err == nil && f.arch.PlaceOf(target).Address == entry+m.Bias
}
