package arm64

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

var patching = &cpu.Patching{
	Outline: outline, PlainSize: func([]byte) int { return 0 }, // Its outlines are quick enough.
	NewWriter: func(code *cpu.Stretch, pushed func(int, ...cpu.Register)) cpu.StubWriter {
		return stubWriter{assembler{code}, pushed}
	},
	JumpSize: 4, Reach: 127 << 20, ReachesData: true,
	CompilerFlags: []string{"-mgeneral-regs-only"},
}

const (
	// These mask and match adr together with adrp, and a load from near the pc.
	addressMask, addressBits = 0x1f000000, 0x10000000
	literalMask, literalBits = 0x3b000000, 0x18000000
	// And these a blr that authenticates nothing.
	plainCallMask, plainCallBits = 0xfffffc1f, 0xd63f0000
)

func outline(code []byte, address uint64) cpu.Outline {
	const paciasp, pacibsp = 0xd503233f, 0xd503237f
	o := cpu.Outline{Address: address}
	if len(code) < 4 {
		return o
	}
	w := binary.LittleEndian.Uint32(code)
	// A return that authenticates with the pc cannot move, and a system call of the hooks would end the mode that smstart begins.
	if w>>24 == 0x55 || w&^0x600 == 0xd503417f {
		return o
	}
	o.Size = 4
	switch {
	case w&addressMask == addressBits && !cpu.Bit(w, 31):
		o.Target, o.Use = address+uint64(relativeField(w)), cpu.TakesAddress
	case w&literalMask == literalBits:
		o.Target, o.Use, o.Fixed = address+uint64(cpu.SignExtend(w>>5, 19)*4), cpu.AccessesAddress, true
	case cpu.Field(w, 28, 26) == 5, w>>16 == 0:
		in := decode(code, address, 0)
		o.Flow, o.Direct, o.Target, o.Conditional = in.Flow, in.Direct, in.Target.Address, in.Condition != cpu.Always
		o.Padding, o.Landing = in.Padding, in.Landing || w == paciasp || w == pacibsp
		oddCall := in.Flow == cpu.Calls && !in.Direct && (w&plainCallMask != plainCallBits || cpu.Field(w, 9, 5) == uint32(lr))
		o.Fixed = o.Landing || oddCall || in.Flow == cpu.Syscall || in.Flow == cpu.Traps
	}
	return o
}

// relativeField returns the number in an adr or an adrp.
func relativeField(w uint32) int64 { return cpu.SignExtend(w>>3&0x1ffffc|w>>29&3, 21) }

// stubWriter implements cpu.StubWriter. runtime/src/cpu/probe_arm64.c has the hooks that it calls.
type stubWriter struct {
	assembler
	pushed func(int, ...cpu.Register)
}

func (s stubWriter) setPage(register cpu.Register, address uint64) {
	pages := uint32(address>>12 - s.End()>>12)
	s.emit(0x90000000 | pages&3<<29 | pages>>2&0x7ffff<<5 | uint32(register)) // adrp
}

func (s stubWriter) setAddress(register cpu.Register, address uint64) {
	s.setPage(register, address)
	s.emit(0x91000000 | uint32(address&0xfff)<<10 | uint32(register)<<5 | uint32(register)) // add
}

func (s stubWriter) Probe(slot, point uint64) {
	s.emit(0xa9bf7be0) // stp x0, x30, [sp, -16]!
	s.pushed(16, x0, lr)
	s.setAddress(x0, point)
	s.setPage(lr, slot)
	s.emit(
		0xf94003de|uint32(slot&0xfff)/8<<10, // ldr x30, [x30, slot]
		0xd63f03c0,                          // blr x30
		0xa8c17be0,                          // ldp x0, x30, [sp], 16
	)
	s.pushed(0)
}

func (s stubWriter) Move(code []byte, in *cpu.Outline, bias uint64) {
	switch w := binary.LittleEndian.Uint32(code); {
	case in.Flow == cpu.Calls && in.Direct:
		s.setAddress(lr, in.End()+bias)
		s.jump(in.Target + bias)
	case in.Flow == cpu.Calls:
		s.setAddress(lr, in.End()+bias)
		s.emit(w &^ (1 << 21)) // br
	case w&addressMask != addressBits:
		s.emit(w)
	case w&31 == 31: // It sets the zero register.
	case in.Use == cpu.TakesAddress:
		s.setAddress(cpu.Register(w&31), in.Target+bias)
	default:
		s.setPage(cpu.Register(w&31), in.Address+bias+uint64(relativeField(w))<<12)
	}
}

// Branch has the conditional jump, which does not reach far, skip one that does.
func (s stubWriter) Branch(code []byte, taken bool, target uint64) {
	w := binary.LittleEndian.Uint32(code)
	distance, opposite := uint32(0x7ffff<<5), uint32(1<<24)
	switch {
	case w>>24 == 0x54 && w&0xe == 0xe: // Both of these conditions mean always.
		if taken {
			s.jump(target)
		}
		return
	case w>>24 == 0x54:
		opposite = 1
	case cpu.Bit(w, 25): // tbz and tbnz
		distance = 0x3fff << 5
	}
	if taken {
		w ^= opposite
	}
	s.emit(w&^distance | 2<<5)
	s.jump(target)
}

func (s stubWriter) Jump(target uint64)      { s.jump(target) }
func (s stubWriter) ShortJump(target uint64) { s.jump(target) }
