package cpu

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// literalOf returns the data that an instruction loads from among the code.
func (a *Arch) literalOf(in *Instruction) (address, size uint64) {
	e := &in.effects[0]
	if a.LR == None || in.count == 0 || e.action != load || e.base != None || e.index != None {
		return 0, 0
	}
	if in.count == 2 && in.effects[1].action == load {
		return a.Wrap(uint64(e.offset)), 8
	}
	return a.Wrap(uint64(e.offset)), uint64(e.size)
}

// Bounds on the entries of a switch's table. With fewer cases, compilers compare.
const fewestCases, maxCases = 4, 4096

// table is a switch's table that ARM or Thumb code keeps among its instructions.
type table struct {
	// start and end bound the data.
	start, end uint64
	targets    []uint64
	// open is set if nothing says how many entries there are, so that the last may be code.
	open bool
	// entrySize is zero if the table is itself code.
	entrySize uint64
}

// tableAfter reads the table that follows a jump, if there is one. Other CPUs keep
// theirs elsewhere, and their cases are found as gaps in the flow.
func (c *Code) tableAfter(in *Instruction, thumb bool) table {
	switch {
	case c.Arch != ARM || in.Flow != Jumps && in.Flow != Calls:
		return table{}
	case in.Flow == Calls && in.direct && thumb:
		return c.tableForHelper(in)
	case in.Flow == Calls || in.direct:
		return table{}
	case in.tableEntry != 0:
		return c.readTable(in, thumb, in.End(), int(in.tableEntry), func(entry uint32) uint64 { return in.End() + 2*uint64(entry) })
	}
	_, bounded := c.caseCount(in, thumb)
	e := in.effects[0]
	addsToPC := e.action == assign && e.base == None && e.index != None && !thumb
	if addsToPC && (!bounded || e.shift != 2) && in.condition == 0 {
		return table{targets: []uint64{in.End()}} // somewhere into an unrolled loop, as in memcpy
	} else if !bounded {
		return table{}
	}
	start := (in.End() + 3) &^ 3
	if in.condition != 0 && !thumb {
		start += 4 // past the branch to the default
	}
	if addsToPC && e.shift == 2 { // a row of branches
		next := start - 4
		t := c.readTable(in, thumb, start, 4, func(uint32) uint64 { next += 4; return next })
		return table{targets: t.targets}
	}
	return c.readTable(in, thumb, start, 4, func(entry uint32) uint64 {
		if thumb != (entry&1 != 0) {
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
func (c *Code) tableForHelper(in *Instruction) table {
	const movR1LR = "\x71\x46"
	helper := c.from(in.target.address)
	if len(helper) < 14 || helper[1] != 0xb4 || !bytes.HasPrefix(helper[2:], []byte(movR1LR)) {
		return table{}
	}
	read := func(size int, signed bool) table {
		return c.readTable(in, true, in.End(), size, func(entry uint32) uint64 {
			if signed {
				return in.End() + 2*uint64(signExtend(entry, 8*uint(size)))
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
		return c.readTable(in, true, start, 4, func(entry uint32) uint64 { return uint64(uint32(start) + entry) })
	}
	return table{}
}

// readTable reads entries until the switch has no more cases, or a case's code begins.
func (c *Code) readTable(in *Instruction, thumb bool, start uint64, size int, targetOf func(entry uint32) uint64) table {
	count, _ := c.caseCount(in, thumb)
	t := table{start: start, end: start, open: count >= maxCases, entrySize: uint64(size)}
	data, firstCase := c.from(start), c.end()
	for ; len(t.targets) < count && len(data) >= size && t.end+uint64(size) <= firstCase; data = data[size:] {
		var entry [4]byte
		copy(entry[:size], data)
		target := targetOf(binary.LittleEndian.Uint32(entry[:]))
		if !isNear(target, start) || target%c.Arch.alignment(thumb) != 0 || target >= start && target < t.end {
			break
		}
		if target > t.end {
			firstCase = min(firstCase, target)
		} else if target == t.end && size < 4 {
			break
		}
		t.targets, t.end = append(t.targets, target), t.end+uint64(size)
	}
	return t
}

// caseCount looks back for the comparison that keeps a switch within its table.
func (c *Code) caseCount(in *Instruction, thumb bool) (count int, found bool) {
	const reach = 24
	code := c.before(in.Address)
	step := int(c.Arch.alignment(thumb))
	for back := step; back <= min(len(code), reach); back += step {
		at := c.from(in.Address - uint64(back))
		if len(at) < 4 {
			break
		}
		w := binary.LittleEndian.Uint32(at)
		swapped := w<<16 | w>>16
		switch {
		case !thumb && w&0xfff0f000 == 0xe3500000:
			return int(min(bits.RotateLeft32(w&0xff, -2*int(field(w, 11, 8))), maxCases)) + 1, true
		case thumb && swapped&0xfbf08f00 == 0xf1b00f00:
			return int(min(expandThumbImmediate(swapped), maxCases)) + 1, true
		case thumb && w&0xf800 == 0x2800 && isUnsignedBranch(w>>16):
			return int(w&0xff) + 1, true
		case thumb && w&0xffc0 == 0x4280 && isUnsignedBranch(w>>16):
			return maxCases, true
		}
	}
	return maxCases, false
}

// isUnsignedBranch reports whether a halfword starts a bhi or a bls.
func isUnsignedBranch(h uint32) bool { return h&0xfe00 == 0xd800 || h&0xfb80 == 0xf200 }
