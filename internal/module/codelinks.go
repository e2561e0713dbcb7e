package module

import (
	"bytes"
	stdelf "debug/elf"
	stdpe "debug/pe"
	"encoding/binary"
	"iter"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// maxStubs bounds a chain of veneers and stubs.
const maxStubs = 3

// Import returns the name of the function that a PLT stub, an import thunk or a
// slot of the GOT or IAT leads to. One that a static program picks at start-up,
// such as memcpy, has the name of its resolver, which is empty if it is stripped.
func (m *Image) Import(address uint64) (name string, ok bool) {
	if m.codeAt(address) == nil {
		name, ok = m.imports()[address]
		return name, ok
	}
	for _, thumb := range []bool{false, true} {
		jump := cpu.Call{Kind: cpu.Direct, Target: address, Thumb: thumb}
		for i := 0; i < maxStubs && jump.Kind == cpu.Direct; i++ {
			jump, _ = m.Stub(jump.Target, jump.Thumb)
		}
		if name, ok = m.imports()[jump.Target]; ok && jump.Kind == cpu.Slot {
			return name, true
		}
	}
	return "", false
}

func (m *Image) slotName(slot uint64) string { return m.imports()[slot] }

func (m *Image) imports() map[uint64]string {
	m.code.importsOnce.Do(func() {
		m.code.imports = map[uint64]string{}
		if m.ELF != nil {
			m.readELFImports(m.code.imports)
		} else if m.PE != nil {
			m.readPEImports(m.code.imports)
		}
	})
	return m.code.imports
}

// loaderRelocations yields the relocations that are applied when the image is loaded.
func (m *Image) loaderRelocations() iter.Seq[elf.Relocation] {
	return func(yield func(elf.Relocation) bool) {
		for i := range m.ELF.Sections {
			if s := &m.ELF.Sections[i]; s.Flags&stdelf.SHF_ALLOC != 0 {
				for r := range m.ELF.Relocations(s) {
					if !yield(r) {
						return
					}
				}
			}
		}
	}
}

func (m *Image) readELFImports(imports map[uint64]string) {
	type kinds struct{ jump, data, resolved uint32 }
	kind := map[*cpu.Arch]kinds{
		cpu.AMD64: {uint32(stdelf.R_X86_64_JMP_SLOT), uint32(stdelf.R_X86_64_GLOB_DAT), uint32(stdelf.R_X86_64_IRELATIVE)},
		cpu.I386:  {uint32(stdelf.R_386_JMP_SLOT), uint32(stdelf.R_386_GLOB_DAT), uint32(stdelf.R_386_IRELATIVE)},
		cpu.ARM:   {uint32(stdelf.R_ARM_JUMP_SLOT), uint32(stdelf.R_ARM_GLOB_DAT), uint32(stdelf.R_ARM_IRELATIVE)},
		cpu.ARM64: {uint32(stdelf.R_AARCH64_JUMP_SLOT), uint32(stdelf.R_AARCH64_GLOB_DAT), uint32(stdelf.R_AARCH64_IRELATIVE)},
	}[m.Arch]
	symbols := m.ELF.Symbols(stdelf.SHT_DYNSYM)
	for r := range m.loaderRelocations() {
		switch r.Type {
		case kind.jump, kind.data:
			if s := symbols.At(int(r.Symbol)); r.Symbol != 0 && s.Type != stdelf.STT_OBJECT {
				imports[r.Offset] = string(symbols.Name(s))
			}
		case kind.resolved:
			resolver := r.Addend
			if word := m.Bytes(r.Offset); m.PointerSize == 4 && len(word) >= 4 {
				resolver = uint64(binary.LittleEndian.Uint32(word) &^ 1)
			}
			s, _ := m.Symbols().At(resolver)
			imports[r.Offset] = strings.TrimSuffix(s.Name, "_ifunc")
		}
	}
}

// readPEImports reads the import directory, as the PE format's ".idata" chapter describes it.
func (m *Image) readPEImports(imports map[uint64]string) {
	const maxImports, maxName = 1 << 18, 4096
	size, steps := m.PointerSize, 0
	for c := cursor.New(m.PE.Directory(stdpe.IMAGE_DIRECTORY_ENTRY_IMPORT), cursor.Little); c.Left() >= 20; {
		lookup := cursor.New(m.Bytes(uint64(c.U32())), cursor.Little)
		c.Skip(12)
		for slot := uint64(c.U32()); slot != 0 && steps < maxImports; slot, steps = slot+uint64(size), steps+1 {
			entry := lookup.Uint(size)
			if entry == 0 {
				break
			}
			// An import by ordinal has its top bit set, and so leads to no name.
			text := m.Bytes(entry + 2)
			name, _, _ := bytes.Cut(text[:min(len(text), maxName)], []byte{0})
			imports[slot] = string(name)
		}
	}
}

// bitmap is a set of offsets.
type bitmap []uint64

// AddressTaken reports whether anything could call a function through a pointer:
// its address is in data, in a relocation, among the exports or computed by code.
// It errs towards true.
func (m *Image) AddressTaken(function uint64) bool {
	m.readCallGraph()
	for i, code := range m.stretches() {
		if into := function - code.Address; into < uint64(len(code.Bytes)) {
			return m.code.taken[i][into/64]>>(into%64)&1 != 0
		}
	}
	return true
}

func (m *Image) findTakenAddresses() {
	stretches := m.stretches()
	for _, code := range stretches {
		m.code.taken = append(m.code.taken, make(bitmap, len(code.Bytes)/64+1))
	}
	mark := func(address uint64) {
		if m.Arch == cpu.ARM {
			address &^= 1
		}
		for i, code := range stretches {
			if into := address - code.Address; into < uint64(len(code.Bytes)) {
				m.code.taken[i][into/64] |= 1 << (into % 64)
			}
		}
	}
	for _, code := range stretches {
		for address := range code.Constants {
			mark(m.slotAddress(address))
		}
	}
	for word := range m.dataWords() {
		mark(word)
	}
	for address := range m.linkedAddresses() {
		mark(address)
	}
}

// dataWords yields each aligned word that is loaded, other than x86 and AArch64 code, as an image address.
func (m *Image) dataWords() iter.Seq[uint64] {
	var base uint64
	if m.PE != nil {
		base = m.PE.Base
	}
	return func(yield func(uint64) bool) {
		for _, s := range m.Segments {
			if m.ELF != nil && m.Movable && !s.Writable && m.Arch != cpu.ARM {
				// An address would need relocating, so what looks like one here is a size or an offset.
				continue
			}
			size := uint64(m.PointerSize)
			for at := -s.Address % size; at+size <= uint64(len(s.Data)); at += size {
				if code := m.codeAt(s.Address + at); code != nil && m.ELF != nil && len(m.ELF.Sections) > 0 && m.Arch != cpu.ARM {
					at += (code.Address + uint64(len(code.Bytes)) - s.Address - at) / size * size
					if at+size > uint64(len(s.Data)) {
						break
					}
				}
				c := cursor.At(s.Data, cursor.Little, at)
				if !yield(c.Uint(m.PointerSize) - base) {
					return
				}
			}
		}
	}
}

// linkedAddresses yields the addresses that the loader hands out.
func (m *Image) linkedAddresses() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if m.PE != nil {
			for _, s := range m.PE.Exports() {
				if !yield(uint64(s.Address)) {
					return
				}
			}
		}
		if !yield(m.Entry) || m.ELF == nil {
			return
		}
		for r := range m.loaderRelocations() {
			if !yield(r.Addend) {
				return
			}
		}
		symbols := m.ELF.Symbols(stdelf.SHT_DYNSYM)
		for i := range symbols.Len() {
			if !yield(symbols.At(i).Value) {
				return
			}
		}
	}
}
