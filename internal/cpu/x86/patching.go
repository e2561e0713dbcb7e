package x86

import (
	"encoding/binary"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

var longPatching = &cpu.Patching{
	Outline: outline, PlainSize: plainSize,
	NewWriter: func(code *cpu.Stretch, pushed func(int, ...cpu.Register)) cpu.StubWriter {
		return &stubWriter{assembler{Stretch: code}, pushed}
	},
	JumpSize: jumpSize, ShortJumpSize: 2, Reach: 1<<31 - 1<<20, ShortReach: 126,
	// A library that is not marked for shadow stacks turns them off. They would refuse the return of a moved call.
	CompilerFlags: []string{"-mgeneral-regs-only", "-fcf-protection=none"},
}

// notLong holds the opcodes that 64-bit code lacks, or has given a new meaning that the decoder does not know.
const notLong = "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a\xce\xd4\xd5\xd6\xea"

// redZone is how much a function may keep below the stack pointer.
const redZone = 128

// split reads the fields of a 64-bit instruction, and returns where its ModRM byte would be.
func (x *decoder) split(code []byte) (modRM int, ok bool) {
	x.width, x.code = long, code[:min(len(code), cpu.MaxInstructionSize)]
	x.readOpcode()
	modRM = x.at
	if !x.readOperands() || x.at > len(x.code) {
		return 0, false
	}
	isXOP := x.opcode == 0x8f && x.reg&7 != 0
	isAPX := x.table == 4 || x.table == 7
	return modRM, !isAPX && (x.table != 0 || !isXOP && strings.IndexByte(notLong, x.opcode) < 0)
}

func outline(code []byte, address uint64) cpu.Outline {
	if size, conditional := commonBranch(code); size > 0 {
		o := cpu.Outline{Address: address, Size: size, Flow: cpu.Jumps, Direct: true, Conditional: conditional}
		if o.Target = o.End() + uint64(int8(code[1])); size > 2 {
			o.Target = o.End() + uint64(int32(binary.LittleEndian.Uint32(code[size-4:])))
		}
		if code[0] == opcodeCall {
			o.Flow = cpu.Calls
		}
		return o
	}
	var x decoder
	o := cpu.Outline{Address: address}
	if _, ok := x.split(code); !ok {
		return o
	}
	o.Size = uint8(x.at)
	if x.relative {
		o.Target, o.Use, o.Fixed = o.End()+uint64(x.memory.Offset), cpu.AccessesAddress, x.short
		if x.table == 0 && x.opcode == 0x8d {
			o.Use = cpu.TakesAddress
		}
	}
	switch {
	case x.table == 0:
		x.outlineOneByte(&o)
	case x.table == 1 && !x.vex:
		x.outlineTwoByte(&o)
	}
	if o.Direct {
		o.Target = o.End() + uint64(x.immediate)
		if x.narrow && x.rex&8 == 0 { // Intel and AMD disagree on its size.
			o.Size = 0
		}
	}
	return o
}

func (x *decoder) outlineOneByte(o *cpu.Outline) {
	switch op, sub := x.opcode, x.reg&7; {
	case op&0xf0 == 0x70:
		o.Flow, o.Direct, o.Conditional = cpu.Jumps, true, true
	case op&0xfc == 0xe0, op == 0xc7 && sub == 7: // loop, jrcxz and xbegin
		o.Flow, o.Direct, o.Conditional, o.Fixed = cpu.Jumps, true, true, true
	case op == 0xe8:
		o.Flow, o.Direct = cpu.Calls, true
	case op == 0xe9, op == 0xeb:
		o.Flow, o.Direct = cpu.Jumps, true
	case op == 0xc2, op == 0xc3:
		o.Flow = cpu.Returns
	case op == 0xff && sub == 2:
		o.Flow = cpu.Calls
		o.Fixed = o.Fixed || x.mode == 3 && x.rm == numberSP || x.mode != 3 && x.memory.Base == rsp
	case op == 0xff && sub == 4:
		o.Flow = cpu.Jumps
	case op == 0xcc, op == 0xcd, op == 0xf1, op == 0xf4, op == 0xca, op == 0xcb, op == 0xcf, op == 0xff && (sub == 3 || sub == 5):
		o.Flow, o.Fixed, o.Padding = cpu.Traps, true, op == 0xcc
	case op == 0x90:
		o.Padding = x.rex&1 == 0 && x.repeat == 0
	case op&0xf8 == 0xb8, op == 0xc7, op == 0x68:
		o.Constant = uint32(x.immediate)
	}
}

func (x *decoder) outlineTwoByte(o *cpu.Outline) {
	switch op := x.opcode; {
	case op&0xf0 == 0x80:
		o.Flow, o.Direct, o.Conditional = cpu.Jumps, true, true
	case op == 0x05, op == 0x34:
		o.Flow, o.Fixed = cpu.Syscall, true
	case op == 0x0b, op == 0xb9, op == 0xff:
		o.Flow, o.Fixed = cpu.Traps, true
	case op == 0x1e && x.repeat == 0xf3 && x.mode == 3 && x.reg == 7 && x.rm&^1 == 2: // endbr
		o.Landing, o.Fixed = true, true
	case op == 0x1f:
		o.Padding = true
	}
}

// stubWriter implements cpu.StubWriter. runtime/src/cpu/probe_x86.c has the hooks that it calls.
type stubWriter struct {
	assembler
	pushed func(int, ...cpu.Register)
}

// Probe passes the point as its distance from the return address. The hook's return takes down all that was pushed.
func (w *stubWriter) Probe(slot, point uint64) {
	const callSize = 6
	w.emit(0x48, 0x8d, 0x64, 0x24, 0x100-redZone) // lea rsp, [rsp-128]
	w.pushed(redZone)
	w.branch(point-callSize, opcodePushValue)
	w.pushed(redZone + 8)
	w.branch(slot, 0xff, 0x15) // call [slot]
	w.pushed(0)
}

func (w *stubWriter) Move(code []byte, in *cpu.Outline, bias uint64) {
	if in.Flow == cpu.Calls {
		w.pushReturn(in.End() + bias)
		defer w.pushed(0)
	}
	if in.Direct {
		w.Jump(in.Target + bias)
		return
	}
	start := len(w.Bytes)
	w.emit(code...)
	if in.Use == cpu.NoAddress && in.Flow != cpu.Calls {
		return
	}
	var x decoder
	modRM, _ := x.split(code)
	if in.Flow == cpu.Calls {
		w.Bytes[start+modRM] += (4 - 2) << 3 // The same operand, for a jump.
	}
	if in.Use != cpu.NoAddress {
		binary.LittleEndian.PutUint32(w.Bytes[start+modRM+1:], uint32(in.Target+bias-w.End()))
	}
}

// pushReturn starts with a call, though it drops what that pushes: the CPU would otherwise mispredict every outer return.
func (w *stubWriter) pushReturn(address uint64) {
	w.branch(w.End()+jumpSize+8, opcodeCall)
	constant := w.End()
	w.Bytes = binary.LittleEndian.AppendUint64(w.Bytes, address)
	w.pushed(8)
	w.emit(0x48, 0x8d, 0x64, 0x24, 8) // lea rsp, [rsp+8]
	w.pushed(0)
	w.branch(constant, 0xff, 0x35) // push [constant]
	w.pushed(8)
}

func (w *stubWriter) Branch(code []byte, taken bool, target uint64) {
	var x decoder
	x.split(code)
	condition := x.opcode & 0xf
	if !taken {
		condition ^= 1
	}
	w.branch(target, 0x0f, 0x80|condition)
}

func (w *stubWriter) Jump(target uint64)      { w.branch(target, opcodeJump) }
func (w *stubWriter) ShortJump(target uint64) { w.emit(0xeb, byte(target-w.End()-2)) }
