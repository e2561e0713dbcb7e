// Package handmade builds small programs and their stacks byte by byte, so that
// unwinding and recovery can be tested with no compiler, emulator or crash.
package handmade

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
)

// CPUs has one whose calls push, and one with a link register.
var CPUs = []*cpu.Arch{x86.AMD64, arm64.Arch}

// Pointer stands in Function.Calls for a call through a pointer.
const Pointer = "*"

// Function opens a frame, makes some calls and returns.
type Function struct {
	Name string
	// Frame is its size with the return address, which is a multiple of 16.
	Frame uint64
	Calls []string
	// Taken puts its address in the program's data.
	Taken bool
}

// Program is an executable with symbols and no unwind tables. Its entry calls main.
type Program struct {
	Arch      *cpu.Arch
	image     *module.Image
	functions map[string]Function
	starts    map[string]uint64
	// returns holds the address after each call, by caller and callee.
	returns map[[2]string]uint64
}

const (
	base = 0x400000
	// Each function has a slot of its own, so that its address is known before it is assembled.
	slotSize = 0x100
)

// Assemble builds a program.
func Assemble(t testing.TB, arch *cpu.Arch, functions ...Function) *Program {
	t.Helper()
	functions = append([]Function{{Name: "_start", Frame: 16, Calls: []string{"main"}}}, functions...)
	p := &Program{Arch: arch, functions: map[string]Function{}, starts: map[string]uint64{}, returns: map[[2]string]uint64{}}
	for i, f := range functions {
		p.functions[f.Name], p.starts[f.Name] = f, base+uint64(i+1)*slotSize
	}
	var text, data []byte
	symbols, names := []elf.Sym64{{}}, []byte{0}
	for _, f := range functions {
		code := p.assemble(f)
		symbols = append(symbols, elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1, Value: p.starts[f.Name], Size: uint64(len(code)),
		})
		names = append(append(names, f.Name...), 0)
		text = append(append(text, code...), make([]byte, slotSize-len(code))...)
		if f.Taken {
			data = binary.LittleEndian.AppendUint64(data, p.starts[f.Name])
		}
	}
	p.image = oracle.Load(t, link(t, arch, text, data, symbols, names))
	return p
}

// encoder holds the few instructions that the functions are made of.
type encoder struct {
	open, leave   func(frame uint64) []byte
	call          func(from, to uint64) []byte
	indirect, end []byte
}

func words(values ...uint32) (code []byte) {
	for _, value := range values {
		code = binary.LittleEndian.AppendUint32(code, value)
	}
	return code
}

var encoders = map[*cpu.Arch]encoder{
	x86.AMD64: {
		open: func(frame uint64) []byte { return append([]byte{0x48, 0x81, 0xec}, words(uint32(frame-8))...) }, // sub rsp
		leave: func(frame uint64) []byte {
			return append(append([]byte{0x48, 0x81, 0xc4}, words(uint32(frame-8))...), 0xc3)
		}, // add rsp; ret
		call:     func(from, to uint64) []byte { return append([]byte{0xe8}, words(uint32(to-from-5))...) },
		indirect: []byte{0xff, 0xd0}, // call rax
		end:      []byte{0xf4},       // hlt
	},
	arm64.Arch: {
		open:     func(frame uint64) []byte { return words(0xd10003ff|uint32(frame)<<10, 0xa9007bfd) },             // sub sp; stp x29, x30
		leave:    func(frame uint64) []byte { return words(0xa9407bfd, 0x910003ff|uint32(frame)<<10, 0xd65f03c0) }, // ldp; add sp; ret
		call:     func(from, to uint64) []byte { return words(0x94000000 | uint32(to-from)>>2&0x3ffffff) },
		indirect: words(0xd63f0000), // blr x0
		end:      words(0xd4200000), // brk
	},
}

func (p *Program) assemble(f Function) []byte {
	e, start := encoders[p.Arch], p.starts[f.Name]
	code := e.open(f.Frame)
	p.returns[[2]string{f.Name, ""}] = start + uint64(len(code))
	for _, callee := range f.Calls {
		if callee == Pointer {
			code = append(code, e.indirect...)
		} else {
			code = append(code, e.call(start+uint64(len(code)), p.starts[callee])...)
		}
		p.returns[[2]string{f.Name, callee}] = start + uint64(len(code))
	}
	if f.Name == "_start" {
		return append(code, e.end...)
	}
	return append(code, e.leave(f.Frame)...)
}

// link lays out an ELF file of one segment: the headers, the code and the data.
func link(t testing.TB, arch *cpu.Arch, text, data []byte, symbols []elf.Sym64, names []byte) []byte {
	t.Helper()
	const sectionNames = "\x00.text\x00.symtab\x00.strtab\x00.shstrtab\x00"
	file := bytes.NewBuffer(make([]byte, slotSize))
	add := func(contents any) (offset, size uint64) {
		offset = uint64(file.Len())
		if err := binary.Write(file, binary.LittleEndian, contents); err != nil {
			t.Fatal(err)
		}
		return offset, uint64(file.Len()) - offset
	}
	sections := []elf.Section64{
		{},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addr: base + slotSize},
		{Name: 7, Type: uint32(elf.SHT_SYMTAB), Link: 3, Info: 1, Entsize: elf.Sym64Size},
		{Name: 15, Type: uint32(elf.SHT_STRTAB)},
		{Name: 23, Type: uint32(elf.SHT_STRTAB)},
	}
	sections[1].Off, sections[1].Size = add(text)
	add(data)
	loaded := uint64(file.Len())
	for i, contents := range []any{symbols, names, []byte(sectionNames)} {
		sections[2+i].Off, sections[2+i].Size = add(contents)
	}
	sectionsAt, _ := add(sections)
	headers := struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(arch.ELF.Machine), Version: 1, Entry: base + slotSize,
			Phoff: 64, Shoff: sectionsAt, Ehsize: 64, Phentsize: 56, Phnum: 1, Shentsize: 64, Shnum: 5, Shstrndx: 4,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: base, Filesz: loaded, Memsz: loaded, Align: 0x1000},
	}
	if _, err := binary.Encode(file.Bytes(), binary.LittleEndian, headers); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// Start returns a function's first instruction.
func (p *Program) Start(function string) uint64 { return p.starts[function] }

// Return returns the address after a call. With no callee, it is that after the prologue.
func (p *Program) Return(caller, callee string) uint64 {
	if address, ok := p.returns[[2]string{caller, callee}]; ok {
		return address
	}
	return p.returns[[2]string{caller, Pointer}]
}
