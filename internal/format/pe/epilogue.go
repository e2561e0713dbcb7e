package pe

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// ExactRule implements rule.ExactTable. The tables do not describe epilogues:
// the ABI restricts their instructions so that an unwinder can finish them.
func (u *Unwind) ExactRule(address uint64) (rule.Rule, bool) {
	entry, ok := u.find(address)
	if !ok {
		return rule.Rule{}, false
	}
	c := cursor.New(u.file.Bytes(uint32(address)), cursor.Little)
	rest := frame{base: rsp}
	rest.release(&c)
	for range registers {
		if !rest.popNext(&c) {
			break
		}
	}
	if u.leaves(&c, entry, uint32(address)) {
		return rest.rule(), true
	}
	return u.Rule(address)
}

// take consumes a prefix, if the code starts with it.
func take(c *cursor.Cursor, prefix ...byte) bool {
	if !bytes.HasPrefix(c.Rest(), prefix) {
		return false
	}
	c.Skip(uint64(len(prefix)))
	return true
}

// release consumes `add rsp, N` or `lea rsp, [REGISTER+N]`.
func (f *frame) release(c *cursor.Cursor) {
	switch code := c.Rest(); {
	case take(c, 0x48, 0x83, 0xc4):
		f.top = c.Int(1)
	case take(c, 0x48, 0x81, 0xc4):
		f.top = c.Int(4)
	case len(code) > 3 && code[0]&^1 == 0x48 && code[1] == 0x8d && (code[2]&^7 == 0x60 || code[2]&^7 == 0xa0):
		if c.Skip(3); code[2]&7 == 4 && !take(c, 0x24) {
			c.Seek(0)
			return
		}
		f.base = registers[code[0]&1<<3|code[2]&7]
		if code[2]&^7 == 0x60 {
			f.top = c.Int(1)
		} else {
			f.top = c.Int(4)
		}
	}
}

// popNext consumes a pop.
func (f *frame) popNext(c *cursor.Cursor) bool {
	switch code := c.Rest(); {
	case len(code) > 0 && code[0]&^7 == 0x58:
		f.pop(c.U8() & 7)
	case len(code) > 1 && code[0] == 0x41 && code[1]&^7 == 0x58:
		c.Skip(1)
		f.pop(8 | c.U8()&7)
	default:
		return false
	}
	return true
}

// leaves reports whether the next instruction is a return or a tail call. The cursor starts at origin.
func (u *Unwind) leaves(c *cursor.Cursor, entry function, origin uint32) bool {
	var distance int64
	switch code := c.Rest(); {
	case take(c, 0xc3), take(c, 0xc2), take(c, 0xf3, 0xc3), take(c, 0xf2, 0xc3), take(c, 0xff, 0x25):
		return true
	case len(code) > 2 && code[0]&^7 == 0x48 && code[1] == 0xff:
		// Compilers mark an indirect tail call with REX.W, to tell it from a switch.
		return code[2]>>3&7 == 4
	case take(c, 0xeb):
		distance = c.Int(1)
	case take(c, 0xe9):
		distance = c.Int(4)
	default:
		return false
	}
	target := origin + uint32(c.Pos()) + uint32(distance)
	other, ok := u.find(uint64(target))
	if !ok {
		return target < entry.start || target >= entry.end
	}
	// A jump to a cold part, or back from one, arrives with the frame still in place.
	there, ok := u.Rule(uint64(target))
	return ok && target == other.start && there.CFA.Register == rsp && there.CFA.Offset == 8
}
