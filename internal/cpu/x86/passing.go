package x86

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
)

const xmm0 cpu.Register = 17

var (
	longArguments = []cpu.Register{rdi, rsi, rdx, rcx, r8, r9}
	longFloats    = []cpu.Register{xmm0, xmm0 + 1, xmm0 + 2, xmm0 + 3, xmm0 + 4, xmm0 + 5, xmm0 + 6, xmm0 + 7}
	longResults   = []cpu.Register{rax, rdx}

	longPassing = cpu.Passing{Floats: longFloats, Results: longResults, FloatResults: longFloats[:2], Place: place, Traffic: traffic}
)

// place follows section 3.2.3 of the System V psABI.
func place(result cpu.Shape, arguments []cpu.Shape) (returned cpu.Location, passed []cpu.Location) {
	slots := cpu.Slots{General: longArguments, Floats: longFloats}
	switch parts, fits := eightbytes(result); {
	case fits:
		returned, _ = (&cpu.Slots{General: longResults, Floats: longFloats}).InRegisters(parts)
	case !returnsOnX87(result):
		returned = slots.Address()
	}
	for _, shape := range arguments {
		parts, fits := eightbytes(shape)
		var location cpu.Location
		if fits {
			location, fits = slots.InRegisters(parts)
		}
		switch {
		case fits:
		case shape.ByReference:
			location = slots.Address()
		case !shape.Aggregate && len(parts) == 2 && parts[0].Class == cpu.Whole:
			return returned, passed // Before version 18, LLVM split a 128-bit integer, and did not align it.
		default:
			location = slots.Push(shape)
		}
		passed = append(passed, location)
	}
	return returned, passed
}

func isExtended(s cpu.Scalar) bool { return s.Class == cpu.Extended }

// returnsOnX87 reports whether a type is a long double, a complex one, or a struct that holds just one.
func returnsOnX87(shape cpu.Shape) bool {
	return !shape.ByReference && (shape.Size == 16 || !shape.Aggregate) &&
		len(shape.Scalars) > 0 && !slices.ContainsFunc(shape.Scalars, func(s cpu.Scalar) bool { return !isExtended(s) })
}

// eightbytes splits a type into the parts that each take a register, unless it goes in memory.
func eightbytes(shape cpu.Shape) (parts []cpu.Scalar, fits bool) {
	isUnaligned := func(s cpu.Scalar) bool { return s.Offset%s.Size != 0 }
	if shape.ByReference || shape.Size > 16 || slices.ContainsFunc(shape.Scalars, isExtended) || slices.ContainsFunc(shape.Scalars, isUnaligned) {
		return nil, false
	}
	if len(shape.Scalars) == 1 && shape.Scalars[0] == (cpu.Scalar{Size: 16, Class: cpu.Floating}) {
		return shape.Scalars, true
	}
	for start := uint64(0); start < shape.Size; start += 8 {
		part, used := cpu.Scalar{Offset: start, Size: min(shape.Size-start, 8), Class: cpu.Floating}, false
		for _, s := range shape.Scalars {
			if s.Offset < start+8 && s.Offset+s.Size > start {
				part.Class, used = min(part.Class, s.Class), true
			}
		}
		if used {
			parts = append(parts, part)
		}
	}
	return parts, true
}

// numbered returns the whole register that an operand is a part of, and the size of that part. It is 0 for ah and its like.
func numbered(r x86asm.Reg) (whole cpu.Register, size uint64) {
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		return long.numbers[r-x86asm.AL], 1
	case r >= x86asm.AH && r <= x86asm.BH:
		return long.numbers[r-x86asm.AH], 0
	case r >= x86asm.SPB && r <= x86asm.R15B:
		return long.numbers[r-x86asm.SPB+4], 1
	case r >= x86asm.AX && r <= x86asm.R15:
		return long.numbers[(r-x86asm.AX)%16], 2 << ((r - x86asm.AX) / 16)
	case r >= x86asm.X0 && r <= x86asm.X15:
		return xmm0 + cpu.Register(r-x86asm.X0), 16
	}
	return none, 0
}

func traffic(code []byte) (u cpu.Traffic, ok bool) {
	// x86asm misreads most VEX and EVEX instructions without an error.
	if len(code) == 0 || code[0] == 0xc4 || code[0] == 0xc5 || code[0] == 0x62 {
		return u, false
	}
	in, err := x86asm.Decode(code, 64)
	if err != nil || in.Op == 0 {
		return u, false
	}
	first := effectOnFirst(&in)
	u.Size, u.Copies = copiedBy[in.Op]
	for i, operand := range in.Args {
		switch operand := operand.(type) {
		case x86asm.Mem:
			base, _ := numbered(operand.Base)
			index, _ := numbered(operand.Index)
			if in.Op != x86asm.NOP {
				u.Reads = append(u.Reads, base, index)
			}
		case x86asm.Reg:
			r, size := numbered(operand)
			if u.Size = min(u.Size, size); i > 0 && first != zeroed || i == 0 && (first == changedFirst || first == readFirst) {
				u.Reads = append(u.Reads, r)
			}
			if i == 0 && first != readFirst && first != pushed || in.Op == x86asm.XCHG {
				u.Writes = append(u.Writes, r)
			} else if i > 0 {
				u.Sources = append(u.Sources, r)
			}
		}
	}
	if in.Op == x86asm.CDQE || in.Op == x86asm.CWDE || in.Op == x86asm.CDQ || in.Op == x86asm.CQO {
		u.Reads = append(u.Reads, rax)
	}
	u.Copies = u.Copies && len(u.Sources) == 1 && u.Size > 0
	return u, true
}

// copiedBy gives the most bytes that each plain move copies.
var copiedBy = map[x86asm.Op]uint64{
	x86asm.MOV: 8, x86asm.MOVZX: 8, x86asm.MOVSX: 8, x86asm.MOVSXD: 8, x86asm.MOVD: 4, x86asm.MOVSS: 4, x86asm.MOVQ: 8, x86asm.MOVSD_XMM: 8,
	x86asm.MOVAPS: 16, x86asm.MOVAPD: 16, x86asm.MOVUPS: 16, x86asm.MOVUPD: 16, x86asm.MOVDQA: 16, x86asm.MOVDQU: 16,
}

// effect is what an instruction does to a register that is its first operand.
type effect uint8

const (
	// setFirst is taken for any instruction that is not known to need the old value.
	setFirst effect = iota
	changedFirst
	readFirst
	zeroed
	// pushed is no use of the value, since compilers push any register to align the stack.
	pushed
)

func effectOnFirst(in *x86asm.Inst) effect {
	switch in.Op {
	case x86asm.PUSH:
		return pushed
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.UCOMISS, x86asm.UCOMISD, x86asm.COMISS, x86asm.COMISD, x86asm.CALL, x86asm.JMP:
		return readFirst
	case x86asm.XOR, x86asm.SUB, x86asm.SBB, x86asm.PXOR, x86asm.XORPS, x86asm.XORPD, x86asm.PCMPEQD:
		if in.Args[0] == in.Args[1] {
			return zeroed
		}
		return changedFirst
	case x86asm.OR:
		if in.Args[1] != x86asm.Imm(-1) { // which is a short way to load -1
			return changedFirst
		}
	case x86asm.IMUL:
		if in.Args[2] == nil {
			return changedFirst
		}
	case x86asm.ADD, x86asm.AND, x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.NOT, x86asm.SHL, x86asm.SHR, x86asm.SAR,
		x86asm.ADDSS, x86asm.ADDSD, x86asm.SUBSS, x86asm.SUBSD, x86asm.MULSS, x86asm.MULSD, x86asm.DIVSS, x86asm.DIVSD:
		return changedFirst
	}
	return setFirst
}
