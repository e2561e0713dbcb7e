package elf

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"math/bits"
)

// PLTSections names the sections that hold stubs.
var PLTSections = []string{".plt", ".plt.sec", ".plt.got", ".iplt"}

// Stub is an entry of a procedure linkage table.
type Stub struct {
	Address, Size uint64
	// Name is that of the function that it leads to. An indirect function has a Resolver in its place.
	Name     []byte
	Resolver uint64
}

// stubReader decodes the jump through a slot of the GOT that code starts with, if it does.
type stubReader func(code []byte, address, got uint64) (slot, size uint64)

// GOT returns the address that position-independent code counts its slots from, or zero.
func (f *File) GOT() uint64 {
	if got := cmp.Or(f.Section(".got.plt"), f.Section(".got")); got != nil {
		return got.Address
	}
	return 0
}

// Stubs returns the entries of the PLT sections. Linkers order them in
// different ways, so each is known by the slot that it jumps through.
func (f *File) Stubs() []Stub {
	read := map[elf.Machine]stubReader{elf.EM_X86_64: amd64Stub, elf.EM_386: i386Stub, elf.EM_ARM: armStub, elf.EM_AARCH64: arm64Stub}[f.Machine]
	got := f.GOT()
	if read == nil || got == 0 {
		return nil
	}
	slots, symbols := f.slotRelocations(), f.Symbols(elf.SHT_DYNSYM)
	var stubs []Stub
	for _, name := range PLTSections {
		section := f.Section(name)
		code, _ := section.Data()
		for at := uint64(0); at+8 <= uint64(len(code)); {
			slot, size := read(code[at:], section.Address+at, got)
			r, ok := slots[slot]
			if size == 0 || !ok {
				at += 4
				continue
			}
			stubs = append(stubs, Stub{section.Address + at, size, symbols.Name(symbols.At(int(r.Symbol))), r.Addend})
			at += size
		}
	}
	return stubs
}

func (f *File) slotRelocations() map[uint64]Relocation {
	slots := map[uint64]Relocation{}
	for _, name := range []string{".rela.plt", ".rel.plt", ".rela.dyn", ".rel.dyn"} {
		if s := f.Section(name); s != nil {
			for r := range f.Relocations(s) {
				if r.Symbol != 0 || name == ".rela.plt" {
					slots[r.Offset] = r
				}
			}
		}
	}
	return slots
}

// x86Jump returns the ModRM byte and the operand of an indirect jmp, where it ends, and the stub's size.
func x86Jump(code []byte) (mode byte, operand, end, size uint64) {
	rest, size := code, uint64(8)
	if bytes.HasPrefix(rest, []byte{0xf3, 0x0f, 0x1e}) { // endbr
		rest, size = rest[4:], 16
	}
	rest = bytes.TrimPrefix(rest, []byte{0xf2}) // bnd
	if len(rest) < 7 || rest[0] != 0xff {
		return 0, 0, 0, 0
	}
	if rest[6] == 0x68 { // the push of a lazy stub
		size = 16
	}
	return rest[1], uint64(int32(binary.LittleEndian.Uint32(rest[2:]))), uint64(len(code) - len(rest) + 6), size
}

func amd64Stub(code []byte, address, _ uint64) (slot, size uint64) {
	if mode, operand, end, size := x86Jump(code); mode == 0x25 {
		return address + end + operand, size
	}
	return 0, 0
}

func i386Stub(code []byte, _, got uint64) (slot, size uint64) {
	switch mode, operand, _, size := x86Jump(code); mode {
	case 0x25:
		return uint64(uint32(operand)), size
	case 0xa3: // from %ebx
		return got + operand, size
	}
	return 0, 0
}

// armStub reads `add ip, pc, #a; add ip, ip, #b; ...; ldr pc, [ip, #c]!`.
func armStub(code []byte, address, _ uint64) (slot, size uint64) {
	sum := uint32(address) + 8
	for at := 0; at+4 <= min(len(code), 16); at += 4 {
		switch word := binary.LittleEndian.Uint32(code[at:]); {
		case at == 0 && word>>12 == 0xe28fc, at > 0 && word>>12 == 0xe28cc:
			sum += bits.RotateLeft32(word&0xff, -2*int(word>>8&15))
		case at > 0 && word>>12 == 0xe5bcf:
			return uint64(sum + word&0xfff), uint64(at + 4)
		default:
			return 0, 0
		}
	}
	return 0, 0
}

// arm64Stub reads `adrp x16, page; ldr x17, [x16, #offset]`.
func arm64Stub(code []byte, address, _ uint64) (slot, size uint64) {
	adrp, ldr := binary.LittleEndian.Uint32(code), binary.LittleEndian.Uint32(code[4:])
	if adrp&0x9f00001f != 0x90000010 || ldr&0xffc003ff != 0xf9400211 {
		return 0, 0
	}
	pages := int64(adrp>>5&0x7ffff<<2|adrp>>29&3) << 43 >> 43
	return address&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8, 16
}
