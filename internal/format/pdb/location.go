package pdb

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// CodeView's numbers for the registers that frames count from.
const (
	codeViewEBX          = 20
	codeViewEBP          = 22
	codeViewRBP          = 334
	codeViewRSP          = 335
	codeViewR13          = 341
	codeViewVirtualFrame = 30006
)

// registerRun is CodeView registers of one size, with their DWARF numbers.
type registerRun struct {
	first, step uint16
	size        uint64
	x86, x64    []rule.Register
}

var (
	legacy86, legacy64 = []rule.Register{0, 1, 2, 3, 4, 5, 6, 7}, []rule.Register{0, 2, 1, 3, 7, 6, 4, 5}
	r8to15             = []rule.Register{8, 9, 10, 11, 12, 13, 14, 15}
	xmm86, xmm64       = []rule.Register{21, 22, 23, 24, 25, 26, 27, 28}, []rule.Register{17, 18, 19, 20, 21, 22, 23, 24}
	xmm8to15           = []rule.Register{25, 26, 27, 28, 29, 30, 31, 32}

	registerRuns = []registerRun{
		{1, 1, 1, legacy86[:4], legacy64[:4]},
		{9, 1, 2, legacy86, legacy64},
		{17, 1, 4, legacy86, legacy64},
		{154, 1, 16, xmm86, xmm64},
		{162, 4, 4, xmm86, xmm64},
		{194, 1, 8, xmm86, xmm64},
		{252, 1, 16, nil, xmm8to15},
		{260, 4, 4, nil, xmm8to15},
		{292, 1, 8, nil, xmm8to15},
		{324, 1, 1, nil, []rule.Register{4, 5, 6, 7}},
		{328, 1, 8, nil, []rule.Register{0, 3, 2, 1, 4, 5, 6, 7}},
		{336, 1, 8, nil, r8to15},
		{344, 1, 1, nil, r8to15},
		{352, 1, 2, nil, r8to15},
		{360, 1, 4, nil, r8to15},
	}
)

// register returns the DWARF register whose low bytes a CodeView register is. The size is zero if there is none.
func (f *File) register(number uint16) (register rule.Register, size uint64) {
	for _, run := range registerRuns {
		var registers []rule.Register
		if f.isX86() {
			registers = run.x86
		} else if f.isX64() {
			registers = run.x64
		}
		if i := number - run.first; i%run.step == 0 && int(i/run.step) < len(registers) {
			return registers[i/run.step], run.size
		}
	}
	return 0, 0
}

func (r *scopeReader) atRegister(number uint16, offset int64) dwarfexpr.Expr {
	if number == codeViewVirtualFrame {
		if frame := r.File.frames().VirtualFrame(uint64(r.address)); frame != nil {
			return frame.Add(offset)
		}
	} else if register, size := r.register(number); size != 0 {
		return dwarfexpr.Expr{}.Breg(register, offset)
	}
	return nil
}

// inFrame locates a slot. A function that aligns its stack reaches its arguments through another register.
func (r *scopeReader) inFrame(argument bool, offset int64) dwarfexpr.Expr {
	pointer := r.info.flags >> localPointerShift & 3
	if other := r.info.flags >> paramPointerShift & 3; argument && other != pointer {
		if r.open[len(r.open)-1].inlined {
			return nil
		}
		pointer = other
	}
	if r.isX64() {
		return r.atRegister([...]uint16{pointerStack: codeViewRSP, pointerFrame: codeViewRBP, pointerBase: codeViewR13}[pointer], offset)
	}
	return r.atRegister([...]uint16{
		pointerUnknown: codeViewVirtualFrame, pointerStack: codeViewVirtualFrame, pointerFrame: codeViewEBP, pointerBase: codeViewEBX,
	}[pointer], offset)
}

// place is where a variable, or a part of it, is for some addresses.
type place struct {
	location dwarfexpr.Expr
	// part is set if it holds only what starts at offset in the variable.
	part   bool
	offset uint64
	// size is a register's, and zero for memory.
	size uint64
}

// locate consumes the ranges of a variable, and sets its location from those that cover the address.
func (r *scopeReader) locate(v *Variable, rest *cursor.Cursor) {
	var whole, home dwarfexpr.Expr
	var parts []place
	for ahead := *rest; ; *rest = ahead {
		kind, c := nextRecord(&ahead)
		if kind < symInRegister || kind > symAtRegister {
			break
		}
		p := r.readPlace(kind, &c, v.Argument)
		switch {
		case kind == symAlwaysInFrame:
			home = p.location
		case p.location == nil:
		case !r.covers(c):
		case p.part:
			parts = append(parts, p)
		case p.size == 0 && r.coversFunction(c):
			home = p.location
		case whole == nil || p.size == 0:
			// Memory outlasts the calls that a register may not.
			whole = p.location
		}
	}
	switch {
	case whole != nil:
		v.Location = whole
	case parts != nil:
		v.Location = r.assemble(v.Type, parts)
	default:
		v.Location, v.Fixed = home, home != nil
	}
}

func (r *scopeReader) readPlace(kind uint16, c *cursor.Cursor, argument bool) (p place) {
	switch kind {
	case symInRegister, symFieldInRegister:
		register, size := r.register(uint16(c.U32()))
		if size != 0 {
			p.location, p.size = dwarfexpr.Expr{}.Reg(register), size
		}
		if kind == symFieldInRegister {
			p.part, p.offset = true, uint64(c.U32()&0xfff)
		}
	case symInFrame, symAlwaysInFrame:
		p.location = r.inFrame(argument, c.Int(4))
	case symAtRegister:
		register, flags := c.U16(), c.U16()
		p.location, p.part, p.offset = r.atRegister(register, c.Int(4)), flags&1 != 0, uint64(flags>>4)
	}
	return p
}

// covers reports whether a range, less its gaps, holds the address.
func (r *scopeReader) covers(c cursor.Cursor) bool {
	distance := r.address - r.readAddress(&c)
	if distance >= uint32(c.U16()) {
		return false
	}
	for c.Left() >= 4 {
		if start, size := uint32(c.U16()), uint32(c.U16()); distance-start < size {
			return false
		}
	}
	return true
}

// coversFunction reports whether a range claims the prologue as well as the rest.
func (r *scopeReader) coversFunction(c cursor.Cursor) bool {
	return r.readAddress(&c) == r.procedure.start && uint32(c.U16()) >= r.procedure.size
}

// assemble puts a variable together from its parts.
func (r *scopeReader) assemble(variable TypeIndex, parts []place) dwarfexpr.Expr {
	slices.SortStableFunc(parts, func(a, b place) int { return cmp.Compare(a.offset, b.offset) })
	parts = slices.CompactFunc(parts, func(a, b place) bool { return a.offset == b.offset })
	var location dwarfexpr.Expr
	var end uint64
	for i, p := range parts {
		size := min(r.scalarSize(variable, p.offset), cmp.Or(p.size, uint64(r.PointerSize())))
		if i+1 < len(parts) {
			size = min(size, parts[i+1].offset-p.offset)
		}
		if size == 0 {
			continue
		}
		if p.offset > end {
			location = location.Piece(p.offset - end)
		}
		location, end = location.Then(p.location).Piece(size), p.offset+size
	}
	return location
}
