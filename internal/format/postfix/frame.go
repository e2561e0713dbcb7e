package postfix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/format/span"
)

// DWARF's numbers for x86 registers.
const (
	ebx rule.Register = 3 + iota
	esp
	ebp
	esi
	edi
	eip
)

// frameSetUp is the size of `push ebp; mov ebp, esp`.
const frameSetUp = 3

// The programs that an FPO record stands for.
const (
	searching = "$T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + ="
	chained   = "$T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + ="
)

var x86Names = [...]string{"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip"}

func x86Register(name string) (rule.Register, bool) {
	i := slices.Index(x86Names[:], name)
	return rule.Register(i), i >= 0
}

// preserved lists the registers that a callee restores, with the CodeView numbers that MSVC names them by.
var preserved = [...]struct {
	register rule.Register
	number   string
}{{ebx, "20"}, {ebp, "22"}, {esi, "23"}, {edi, "24"}}

// Frame describes a stretch of x86 code: it is a FrameData, FPO or STACK WIN record.
type Frame struct {
	Start, Size, Prologue uint32
	// Arguments, SavedRegisters and Locals are in bytes.
	Arguments, SavedRegisters, Locals uint32
	// Program is empty in an FPO record.
	Program string
	// Without a program, a function has a FramePointer, or ReusesEBP for other things, or leaves it alone.
	FramePointer, ReusesEBP bool

	// first marks the record that starts a function.
	first bool
}

// Frames is a table of records, as a rule.Table.
type Frames struct {
	records []Frame
	spans   span.Map
}

// NewFrames takes over records. Each step of a prologue may start one, which lasts
// until that step is undone, so the innermost counts; of equals, the last given.
func NewFrames(records []Frame) *Frames {
	records = slices.DeleteFunc(records, func(f Frame) bool { return f.Size == 0 })
	slices.SortStableFunc(records, func(a, b Frame) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.Size, a.Size))
	})
	spans := make([]span.Span, len(records))
	var function span.Span
	for i := range records {
		r := &records[i]
		spans[i] = span.Span{Low: uint64(r.Start), High: uint64(r.Start) + uint64(r.Size), Owner: uint64(i)}
		if spans[i].Low >= function.High {
			function = spans[i]
		}
		r.first = spans[i].Low == function.Low
	}
	return &Frames{records, span.NewMap(spans, span.Highest)}
}

// Rule implements rule.Table.
func (f *Frames) Rule(address uint64) (rule.Rule, bool) {
	found, ok := f.spans.Find(address)
	if !ok {
		return rule.Rule{}, false
	}
	record := &f.records[found.Owner]
	variables, ok := record.evaluate(address)
	if !ok {
		return rule.Rule{}, false
	}
	cfa := variables["esp"]
	r := rule.Rule{CFA: cfa.asCFA(), ReturnAddress: eip, Search: cfa.searched, Arguments: record.Arguments}
	vague := record.isVague(address, variables)
	for _, p := range preserved {
		v, assigned := variables[x86Names[p.register]]
		if !assigned {
			v, assigned = variables[p.number]
		}
		if vague && p.register != ebp && (!assigned || record.inPrologue(address)) {
			v, assigned = value{}, true
		}
		if assigned {
			r.Set(v.asSaved(p.register, cfa))
		}
	}
	r.Set(variables["eip"].asSaved(eip, cfa))
	return r, true
}

// Extent implements rule.Table. The records do not tell a function from a part of one.
func (f *Frames) Extent(uint64) (start, end uint64, ok bool) { return 0, 0, false }

// VirtualFrame returns the address that variables count from when there is no frame pointer, or nil.
func (f *Frames) VirtualFrame(address uint64) dwarfexpr.Expr {
	found, ok := f.spans.Find(address)
	if !ok {
		return nil
	}
	variables, ok := f.records[found.Owner].evaluate(address)
	frame, cfa := variables["T0"], variables["esp"]
	switch {
	case !ok || frame.form == unknown:
		return nil
	case frame.form == relative && frame.searched:
		return dwarfexpr.Expr{}.CFA().Add(frame.offset - cfa.offset)
	}
	return frame.compile()
}

// inPrologue reports whether the record describes a frame that is not complete yet.
func (f *Frame) inPrologue(address uint64) bool {
	return f.first && address-uint64(f.Start) < uint64(f.Prologue)
}

// isVague reports whether registers may have been saved in places that are not given.
// FPO records and the programs of older compilers, which use L or T2, only count them.
func (f *Frame) isVague(address uint64, variables map[string]value) bool {
	if f.SavedRegisters == 0 || f.first && address == uint64(f.Start) {
		return false
	}
	return f.inPrologue(address) || f.Program == "" || variables["L"].form != unknown || variables["T2"].form != unknown
}

// evaluate runs the program that is in force at an address.
func (f *Frame) evaluate(address uint64) (map[string]value, bool) {
	program := cmp.Or(f.Program, f.impliedProgram(address))
	search := value{form: relative, register: esp, offset: int64(f.Locals) + int64(f.SavedRegisters), searched: true}
	if f.inPrologue(address) {
		search.offset = 0
	}
	if f.inPrologue(address) && address-uint64(f.Start) < frameSetUp {
		program = searching
	} else if strings.Contains(program, "@") {
		// A function that aligns its stack has set up ebp first.
		search = value{form: relative, register: ebp, offset: 4}
	}
	m := machine{registers: x86Register, variables: map[string]value{
		".raSearch": search, ".raSearchStart": search,
		".cbParams":    {form: constant, offset: int64(f.Arguments)},
		".cbSavedRegs": {form: constant, offset: int64(f.SavedRegisters)},
		".cbLocals":    {form: constant, offset: int64(f.Locals)},
	}}
	_, ok := m.run(program)
	return m.variables, ok && m.variables["esp"].form != unknown && m.variables["eip"].form != unknown
}

func (f *Frame) impliedProgram(address uint64) string {
	switch {
	case f.FramePointer:
		return chained
	case !f.ReusesEBP:
		return searching
	case f.SavedRegisters == 4*uint32(len(preserved)) && !f.inPrologue(address):
		// MSVC pushes ebx, ebp, esi and edi, in that order, below the locals.
		return searching + " $ebp $T0 .cbLocals - 8 - ^ ="
	}
	return searching + " $ebp .undef ="
}
