package arm

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/backtrail/backtrail/internal/cpu"
)

// maxCases bounds the entries of a switch's table.
const maxCases = 4096

// switchJump is an indirect jump, or a call, that may have a table after it.
type switchJump struct {
	cpu.Instruction
	code  *cpu.Stretch
	thumb bool
}

func armSwitchTable(code *cpu.Stretch, jump cpu.Instruction) cpu.SwitchTable {
	return (&switchJump{jump, code, false}).tableOfWords()
}

func thumbSwitchTable(code *cpu.Stretch, jump cpu.Instruction) cpu.SwitchTable {
	in := &switchJump{jump, code, true}
	if in.Flow == cpu.Calls && in.Direct {
		return in.tableForHelper()
	}
	// tbb and tbh, with the table at the pc.
	if own := code.From(in.Address); in.Size == 4 && binary.LittleEndian.Uint32(own)&0xffe0ffff == 0xf000e8df {
		return in.readTable(in.End(), 1+int(own[2]>>4&1), func(entry uint32) uint64 { return in.End() + 2*uint64(entry) })
	}
	return in.tableOfWords()
}

func (in *switchJump) alignment() uint64 {
	if in.thumb {
		return 2
	}
	return 4
}

// tableOfWords reads a cpu.SwitchTable of addresses, of offsets or of branches.
func (in *switchJump) tableOfWords() cpu.SwitchTable {
	if in.Flow == cpu.Calls || in.Direct {
		return cpu.SwitchTable{}
	}
	_, bounded := in.caseCount()
	e := in.First()
	addsToPC := e.Action == cpu.Assign && e.Base == none && e.Index != none && !in.thumb
	if addsToPC && (!bounded || e.Shift != 2) && in.Condition == cpu.Always {
		return cpu.SwitchTable{Targets: []uint64{in.End()}} // somewhere into an unrolled loop, as in memcpy
	} else if !bounded {
		return cpu.SwitchTable{}
	}
	start := (in.End() + 3) &^ 3
	if in.Condition != cpu.Always && !in.thumb {
		start += 4 // past the branch to the default
	}
	if addsToPC && e.Shift == 2 { // a row of branches
		next := start - 4
		t := in.readTable(start, 4, func(uint32) uint64 { next += 4; return next })
		return cpu.SwitchTable{Targets: t.Targets}
	}
	return in.readTable(start, 4, func(entry uint32) uint64 {
		if in.thumb != (entry&1 != 0) {
			return 0
		}
		if offset := int32(entry); isNear(uint64(entry), start) && (offset < 0 || uint64(offset) > start/2) {
			return uint64(entry &^ 1)
		}
		return uint64(uint32(start) + entry&^1)
	})
}

func isNear(a, b uint64) bool {
	const reach = 1 << 18
	return a-b+reach < 2*reach
}

// tableForHelper reads the table after a call to one of libgcc's
// __gnu_thumb1_case_* functions, which are known by their code.
func (in *switchJump) tableForHelper() cpu.SwitchTable {
	const movR1LR = "\x71\x46"
	helper := in.code.From(in.Target.Address)
	if len(helper) < 14 || helper[1] != 0xb4 || !bytes.HasPrefix(helper[2:], []byte(movR1LR)) {
		return cpu.SwitchTable{}
	}
	read := func(size int, signed bool) cpu.SwitchTable {
		return in.readTable(in.End(), size, func(entry uint32) uint64 {
			if signed {
				return in.End() + 2*uint64(cpu.SignExtend(entry, 8*uint(size)))
			}
			return in.End() + 2*uint64(entry)
		})
	}
	const ldrsb, ldrb, ldrsh, ldrh, ldr = 0x56, 0x5c, 0x5e, 0x5a, 0x58
	switch {
	case helper[9] == ldrsb || helper[9] == ldrb:
		return read(1, helper[9] == ldrsb)
	case helper[11] == ldrsh || helper[11] == ldrh:
		return read(2, helper[11] == ldrsh)
	case helper[13] == ldr:
		start := (in.End() + 3) &^ 3
		return in.readTable(start, 4, func(entry uint32) uint64 { return uint64(uint32(start) + entry) })
	}
	return cpu.SwitchTable{}
}

// readTable reads entries until the switch has no more cases, or a case's code begins.
func (in *switchJump) readTable(start uint64, size int, targetOf func(entry uint32) uint64) cpu.SwitchTable {
	count, _ := in.caseCount()
	t := cpu.SwitchTable{Start: start, End: start, Open: count >= maxCases, EntrySize: uint64(size)}
	data, firstCase := in.code.From(start), in.code.End()
	for ; len(t.Targets) < count && len(data) >= size && t.End+uint64(size) <= firstCase; data = data[size:] {
		var entry [4]byte
		copy(entry[:size], data)
		target := targetOf(binary.LittleEndian.Uint32(entry[:]))
		if !isNear(target, start) || target%in.alignment() != 0 || target >= start && target < t.End {
			break
		}
		if target > t.End {
			firstCase = min(firstCase, target)
		} else if target == t.End && size < 4 {
			break
		}
		t.Targets, t.End = append(t.Targets, target), t.End+uint64(size)
	}
	return t
}

// caseCount looks back for the comparison that keeps a switch within its table.
func (in *switchJump) caseCount() (count int, found bool) {
	const reach = 24
	code := in.code.Before(in.Address)
	step := int(in.alignment())
	for back := step; back <= min(len(code), reach); back += step {
		at := in.code.From(in.Address - uint64(back))
		if len(at) < 4 {
			break
		}
		w := binary.LittleEndian.Uint32(at)
		swapped := w<<16 | w>>16
		switch {
		case !in.thumb && w&0xfff0f000 == 0xe3500000:
			return int(min(bits.RotateLeft32(w&0xff, -2*int(cpu.Field(w, 11, 8))), maxCases)) + 1, true
		case in.thumb && swapped&0xfbf08f00 == 0xf1b00f00:
			return int(min(expandThumbImmediate(swapped), maxCases)) + 1, true
		case in.thumb && w&0xf800 == 0x2800 && isUnsignedBranch(w>>16):
			return int(w&0xff) + 1, true
		case in.thumb && w&0xffc0 == 0x4280 && isUnsignedBranch(w>>16):
			return maxCases, true
		}
	}
	return maxCases, false
}

// isUnsignedBranch reports whether a halfword starts a bhi or a bls.
func isUnsignedBranch(h uint32) bool { return h&0xfe00 == 0xd800 || h&0xfb80 == 0xf200 }
