package debuginfo

import (
	"bytes"
	stddwarf "debug/dwarf"
	"sync"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// GNU's description of what a call passes, from before DWARF 5.
const (
	attrGNUCallValue     dwarf.Attr = 0x2111
	attrGNUCallDataValue dwarf.Attr = 0x2112
	attrGNUCallTarget    dwarf.Attr = 0x2113
)

// maxTailTargets bounds the functions that are searched for a way back by tail calls.
const maxTailTargets = 64

// dwarfFunction is what every scope in one function shares. It is the dwarfexpr.Unit of their expressions.
type dwarfFunction struct {
	*dwarfSource
	entry          dwarf.Entry
	start          uint64
	tracksClobbers bool
	body           func() uint64
	sites          func() []dwarf.CallSite
	reentered      func() bool
	// calls is keyed by return address.
	calls sync.Map
}

func (d *dwarfSource) function(e dwarf.Entry) *dwarfFunction {
	return d.functions.Get(e, d.readFunction)
}

func (d *dwarfSource) readFunction(e dwarf.Entry) *dwarfFunction {
	f := &dwarfFunction{dwarfSource: d, entry: e, sites: sync.OnceValue(e.CallSites)}
	f.start, _ = e.EntryAddress()
	f.reentered = sync.OnceValue(f.findWayBack)
	f.body = sync.OnceValue(func() uint64 {
		body, _ := e.BodyAddress()
		return body
	})
	producer := e.Unit().Root().Attr(stddwarf.AttrProducer).Text()
	f.tracksClobbers = bytes.HasPrefix(producer, []byte("GNU ")) && !bytes.Contains(producer, []byte("-fno-var-tracking "))
	return f
}

// LinkedAt implements dwarfexpr.Unit.
func (f *dwarfFunction) LinkedAt() uint64 { return f.data.Base() }

// ReferenceSize implements dwarfexpr.Unit.
func (f *dwarfFunction) ReferenceSize() int {
	if u := f.entry.Unit(); u.Version() == 2 {
		return u.AddressSize()
	}
	return f.entry.Unit().OffsetSize()
}

// Address implements dwarfexpr.Unit.
func (f *dwarfFunction) Address(index uint64) (uint64, bool) { return f.entry.Unit().Address(index) }

// BaseType implements dwarfexpr.Unit.
func (f *dwarfFunction) BaseType(offset uint64) (dwarfexpr.Type, bool) {
	t := f.typeOf(f.entry.Unit().EntryAt(offset), 0)
	base := dwarfexpr.Type{Class: dwarfexpr.Unsigned, Size: int(min(t.Size, 64))}
	if t.Kind == Float {
		base.Class = dwarfexpr.Float
	} else if t.Signed {
		base.Class = dwarfexpr.Signed
	}
	return base, t.Kind >= Bool && t.Kind <= Float
}

// Procedure implements dwarfexpr.Unit.
func (f *dwarfFunction) Procedure(offset uint64, global bool) ([]byte, bool) {
	if global {
		return f.entry.Unit().File().EntryAt(offset).Attr(stddwarf.AttrLocation).Block()
	}
	return f.entry.Unit().EntryAt(offset).Attr(stddwarf.AttrLocation).Block()
}

// callee returns the function that a call names, or how to find it.
func callee(site dwarf.CallSite) (call Call) {
	target := site.Callee()
	if call.Entry, _ = target.EntryAddress(); call.Entry == 0 {
		if call.Linkage = string(target.LinkageName()); call.Linkage == "" {
			call.Linkage = target.Name()
		}
	}
	return call
}

// findWayBack follows the function's tail calls within its image. One through a pointer might lead anywhere.
func (f *dwarfFunction) findWayBack() bool {
	seen := map[dwarf.Entry]bool{}
	for queue := []*dwarfFunction{f}; len(queue) > 0; queue = queue[1:] {
		for _, site := range queue[0].sites() {
			if !site.Tail {
				continue
			}
			if !site.Callee().Valid() || len(seen) > maxTailTargets {
				return true
			}
			call := callee(site)
			targets := []uint64{call.Entry}
			if call.Entry == 0 {
				targets = f.addressesOf(call.Linkage)
			}
			for _, target := range targets {
				if target == f.start {
					return true
				}
				if e := f.data.FunctionAt(target); e.Valid() && !seen[e] {
					seen[e], queue = true, append(queue, f.function(e))
				}
			}
		}
	}
	return false
}

// dwarfLinks is the Links of the scope at one address.
type dwarfLinks struct {
	*dwarfFunction
	address uint64
}

func (l dwarfLinks) MayTailCallItself() bool { return l.reentered() }

func (l dwarfLinks) ParameterID(offset uint64) uint64 {
	return parameterID(l.entry.Unit().EntryAt(offset))
}

func parameterID(e dwarf.Entry) uint64 {
	if !e.Valid() {
		return ^uint64(0)
	}
	return abstractOrigin(e).Offset()
}

func (l dwarfLinks) Pointee(target uint64) (Variable, bool) {
	return l.variable(l.entry.Unit().File().EntryAt(target), l.address)
}

func (l dwarfLinks) Call(returnAddress uint64) *Call {
	if known, ok := l.calls.Load(returnAddress); ok {
		return known.(*Call)
	}
	var call *Call
	for _, site := range l.sites() {
		if site.Return == returnAddress {
			call = readCall(site)
			break
		}
	}
	l.calls.Store(returnAddress, call)
	return call
}

func readCall(site dwarf.CallSite) *Call {
	call := callee(site)
	for attr, value := range site.Entry.Attrs() {
		if attr == stddwarf.AttrCallTarget || attr == attrGNUCallTarget {
			call.Target, _ = value.Block()
		}
	}
	for parameter := range site.Entry.Children() {
		var passed Passed
		identified := false
		for attr, value := range parameter.Attrs() {
			expr, _ := value.Block()
			switch attr {
			case stddwarf.AttrLocation:
				passed.Register, identified = dwarfexpr.SoleRegister(expr)
			case stddwarf.AttrCallParameter, stddwarf.AttrAbstractOrigin:
				if value.Entry().Valid() && !parameter.Attr(stddwarf.AttrLocation).Valid() {
					passed.Parameter, identified = parameterID(value.Entry()), true
				}
			case stddwarf.AttrCallValue, attrGNUCallValue:
				passed.Value = expr
			case stddwarf.AttrCallDataValue, attrGNUCallDataValue:
				passed.Data = expr
			}
		}
		if identified {
			call.Passed = append(call.Passed, passed)
		}
	}
	return &call
}
