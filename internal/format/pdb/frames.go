package pdb

import (
	"github.com/backtrail/backtrail/internal/format/postfix"
	"github.com/backtrail/backtrail/internal/format/rule"
)

const (
	fpoSize       = 16
	frameDataSize = 32
	// fpoStandard is the type of an FPO record whose function has an ebp frame.
	fpoStandard = 3
)

// Flags of a procedure's frame.
const (
	hasAlloca         = 1 << 0
	localPointerShift = 14
	paramPointerShift = 16
	optimizedForSpeed = 1 << 20
)

// The registers that a frame's variables may count from.
const (
	pointerUnknown = iota
	pointerStack
	pointerFrame
	pointerBase
)

// DWARF's numbers for x64 registers.
const (
	rbp rule.Register = 6
	rsp rule.Register = 7
	r13 rule.Register = 13
	rip rule.Register = 16
)

func (f *File) readFrames() *postfix.Frames {
	fpo, data := f.optional[optionalFPO], f.optional[optionalFrameData]
	records := make([]postfix.Frame, 0, fpo.size/fpoSize+data.size/frameDataSize)
	for c := fpo.cursor(0, fpo.size); c.Left() >= fpoSize; {
		record := postfix.Frame{Start: c.U32(), Size: c.U32(), Locals: 4 * c.U32(), Arguments: 4 * uint32(c.U16()), Prologue: uint32(c.U8())}
		flags := c.U8()
		record.SavedRegisters, record.ReusesEBP, record.FramePointer = 4*uint32(flags&7), flags&0x10 != 0, flags>>6 == fpoStandard
		records = append(records, record)
	}
	// lld puts a relocation before the records.
	for c := data.cursor(data.size%frameDataSize, data.size); c.Left() >= frameDataSize; {
		record := postfix.Frame{Start: c.U32(), Size: c.U32(), Locals: c.U32(), Arguments: c.U32()}
		c.Skip(4)
		record.Program, record.Prologue, record.SavedRegisters = f.name(c.U32()), uint32(c.U16()), uint32(c.U16())
		c.Skip(4)
		records = append(records, record)
	}
	return postfix.NewFrames(records)
}

// frameInfo is an S_FRAMEPROC.
type frameInfo struct {
	size, savedRegisters, flags uint32
	known                       bool
}

func (p *procedure) frameInfo() frameInfo {
	for c := p.module.children(p.owner); c.Left() > 0; {
		if kind, body := nextRecord(&c); kind == symFrameProc {
			size := body.U32()
			body.Skip(8)
			saved := body.U32()
			body.Skip(6)
			return frameInfo{size, saved, body.U32(), body.Err() == nil}
		}
	}
	return frameInfo{}
}

// Rule implements rule.Table: on x86 from the frame data, and on x64, for when the
// image and its tables are missing, from the size of the procedure's frame.
func (f *File) Rule(address uint64) (rule.Rule, bool) {
	original := f.originalOf(address)
	if f.isX86() {
		return f.frames().Rule(uint64(original))
	}
	return f.ruleFromSize(original, false)
}

// ExactRule implements rule.ExactTable.
func (f *File) ExactRule(address uint64) (rule.Rule, bool) {
	return f.ruleFromSize(f.originalOf(address), true)
}

func (f *File) ruleFromSize(address uint32, exact bool) (rule.Rule, bool) {
	p := f.procedureAt(address)
	if p == nil || !f.isX64() {
		return rule.Rule{}, false
	}
	frame, h := p.frameInfo(), p.header()
	r := rule.Rule{CFA: rule.CFA{Register: rsp, Offset: 8}, ReturnAddress: rip}
	r.Set(rule.Saved{Register: rip, How: rule.AtOffset, Offset: -8})
	if address == h.start || !frame.known {
		return r, frame.known
	}
	size := int64(frame.size) + int64(frame.savedRegisters)
	// Outside its body the frame is only partly there. A call in a prologue probes the stack.
	executed := address - h.start
	if p.owner == p.record && (executed < h.body || exact && (address < p.bodyStart(h) || h.epilogue != 0 && executed > h.epilogue)) {
		r.Search = true
	} else {
		r.CFA.Offset += size
		r.Search = frame.flags&hasAlloca != 0 || frame.flags>>localPointerShift&3 != frame.flags>>paramPointerShift&3
		// MSVC, which alone gives a prologue's size, does not count the registers that it pushes in the frame's size.
		if home := p.homeOffset(h); h.body != 0 && home >= r.CFA.Offset {
			r.CFA.Offset = home
		} else if h.body != 0 {
			r.Search = true
		}
	}
	if size > 0 || h.body != 0 {
		for _, register := range []rule.Register{3, 4, 5, rbp, 12, r13, 14, 15} {
			r.Set(rule.Saved{Register: register, How: rule.Undefined})
		}
	}
	return r, true
}

// homeOffset returns how far above rsp the first argument's slot is, which is the CFA, or zero if that is not given.
func (p *procedure) homeOffset(h header) (first int64) {
	count, seen := int64(p.module.file.countParameters(h.signature)), int64(0)
	for c := p.module.children(p.owner); c.Left() > 0 && seen < count; {
		if kind, body := nextRecord(&c); kind == symRegisterRelative {
			offset := body.Int(4)
			if body.Skip(4); seen == 0 {
				first = offset
			}
			if body.U16() != codeViewRSP || offset != first+8*seen {
				return 0
			}
			seen++
		}
	}
	if seen < count {
		return 0
	}
	return first
}

// Extent implements rule.Table.
func (f *File) Extent(address uint64) (start, end uint64, ok bool) {
	p := f.procedureAt(f.originalOf(address))
	if p == nil {
		return 0, 0, false
	}
	start, size := f.around(address, p.start, p.size)
	return start, start + size, true
}
