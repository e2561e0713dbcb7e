package explain

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/module"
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

func (r *Reader) entryValue(register cpu.Register, size int) (uint64, bool) {
	return r.passed(entryKey{frame: r.index, register: register, data: size != 0})
}

func (r *Reader) parameter(offset uint64) (uint64, bool) {
	if r.scope.Links == nil {
		return 0, false
	}
	return r.passed(entryKey{frame: r.index, parameter: r.scope.Links.ParameterID(offset)})
}

// passed asks the caller what it passed. The answers of callers further out are
// kept, since a recursion hands one value down through every frame.
func (r *Reader) passed(key entryKey) (uint64, bool) {
	result, known := r.entries[key]
	if !known && r.nesting < maxEntryNesting {
		here := r.position
		r.nesting++
		result.value, result.ok = r.askCaller(key)
		r.nesting--
		r.resume(here)
		if r.nesting > 0 {
			r.entries[key] = result
		}
	}
	return result.value, result.ok
}

func (r *Reader) askCaller(key entryKey) (uint64, bool) {
	callee := r.position
	if _, ok := r.realCaller(r.index); !ok || callee.scope.Links == nil {
		return 0, false
	}
	if r.enter(r.index+1, r.detail()); r.scope.Links == nil {
		return 0, false
	}
	call := r.scope.Links.Call(r.frame.PC.Address() - r.frame.Module.Bias)
	if call == nil {
		return 0, false
	}
	i := slices.IndexFunc(call.Passed, func(p debuginfo.Passed) bool {
		return p.Parameter == key.parameter && (p.Parameter != 0 || p.Register == key.register)
	})
	if i < 0 || !r.leadsTo(call, callee.frame.Module, callee.scope.Entry) || callee.scope.Links.MayTailCallItself() {
		return 0, false
	}
	expr := call.Passed[i].Value
	if key.data {
		expr = call.Passed[i].Data
	}
	value, err := dwarfexpr.Value(expr, &r.context)
	return value, err == nil
}

// leadsTo reports whether a call of the current frame went straight to a
// function. If it went elsewhere, a tail call has changed the arguments since.
func (r *Reader) leadsTo(call *debuginfo.Call, m *module.Module, entry uint64) bool {
	switch {
	case call.Entry != 0:
		return m == r.frame.Module && call.Entry == entry
	case call.Linkage != "":
		symbols := m.Image().Symbols()
		if s, ok := symbols.At(entry); ok && s.Name == call.Linkage {
			return true
		}
		return slices.ContainsFunc(symbols.Named(call.Linkage), func(s symbol.Symbol) bool { return s.Address == entry })
	}
	target, err := dwarfexpr.Value(call.Target, &r.context)
	return err == nil && r.snap.Arch.PlaceOf(target).Address == entry+m.Bias
}
