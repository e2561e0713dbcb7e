package expr

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

func (e *evaluator) register(n *node, name string) value.Value {
	if name == "err" {
		address, err := e.stack.Storage.LastError(e.stack.Thread())
		if err != nil {
			return e.fail(n, "%v", err)
		}
		return e.frame.InMemory(address, e.integerType(4, false))
	}
	e.result.Place = e.place
	if register, size := e.generalRegister(name); register != cpu.None {
		return e.general(n, register, size)
	}
	for i := range e.arch.Vectors.Count {
		for _, register := range []cpu.Register{e.arch.Vectors.First + i, e.arch.Vectors.FirstHalf + i} {
			if own, size := e.arch.SavedRegister(register); own == name && !e.stack.IsGeneral(register) {
				return e.vector(n, e.frame.Vector(register), size)
			}
		}
	}
	near := nearest(name, slices.Values(e.arch.RegisterNames))
	for i := range near {
		near[i] = "$" + near[i]
	}
	return e.fail(n, "%s has no register %s%s", e.arch.Title, e.quote(n), didYouMean(near))
}

// generalRegister knows the names that gdb has on every CPU, and those of the low halves: eax, r8d and w0.
func (e *evaluator) generalRegister(name string) (register cpu.Register, size int) {
	a := e.arch
	if i := slices.Index(a.RegisterNames, name); i >= 0 && name != "" {
		return cpu.Register(i), a.PointerSize
	}
	if register, ok := map[string]cpu.Register{"pc": a.PC, "sp": a.SP, "fp": a.FP, "lr": a.LR, "cpsr": a.Flags}[name]; ok {
		return register, a.PointerSize
	}
	for i, whole := range a.RegisterNames {
		if a.PointerSize == 8 && len(whole) > 1 && (name == whole+"d" || name == strings.NewReplacer("r", "e", "x", "w").Replace(whole[:1])+whole[1:]) {
			return cpu.Register(i), 4
		}
	}
	return cpu.None, 0
}

func (e *evaluator) general(n *node, register cpu.Register, size int) value.Value {
	f, t := e.frame, e.integerType(uint64(size), true)
	var held uint64
	var ok bool
	switch {
	case register == e.arch.PC:
		held, ok = f.PC.Address(), !f.Entry
	case register == e.arch.SP:
		held, ok = f.SP, f.SP != 0
	case e.snap.Convention().Preserved.Has(register):
		held, ok = f.Register(register)
	case f.State != nil:
		held, ok = f.State.Registers.Get(register)
	}
	switch {
	case !ok:
		return e.fail(n, "%s was not kept in frame %d", e.quote(n), e.place.Number)
	case size < e.arch.PointerSize:
	case register == e.arch.PC:
		t = e.pointerTo(functionType)
	case register == e.arch.SP || register == e.arch.FP:
		t = e.pointerTo(voidType)
	}
	return e.integer(held, t)
}

// vector gives a floating-point register as a number, and a wider one as a union of arrays, under gdb's names.
func (e *evaluator) vector(n *node, data []byte, size int) value.Value {
	if len(data) < size {
		return e.fail(n, "%s was not kept in frame %d", e.quote(n), e.place.Number)
	}
	if size <= 8 {
		low := e.arch.Order.AppendUint(nil, e.arch.Order.Uint(data[:min(len(data), 8)]), size)
		return e.frame.Literal(low, floatType(uint64(size)))
	}
	layout := &debuginfo.Layout{Members: []debuginfo.Member{
		{Name: "v4_float", Type: e.arrayOf(n, floatType(4), 4)}, {Name: "v2_double", Type: e.arrayOf(n, floatType(8), 2)},
		{Name: "v4_int32", Type: e.arrayOf(n, e.intType(), 4)}, {Name: "v2_int64", Type: e.arrayOf(n, e.integerType(8, true), 2)},
	}}
	return e.frame.Literal(data, &debuginfo.Type{Kind: debuginfo.Union, Name: "vec128", Size: 16, Layout: func() *debuginfo.Layout { return layout }})
}
