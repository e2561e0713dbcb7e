package module

import (
	"bytes"
	stdelf "debug/elf"
	stdpe "debug/pe"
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
	if !m.Code().Holds(address) {
		name, ok = m.imports()[address]
		return name, ok
	}
	for _, mode := range m.Arch.Modes() {
		jump := cpu.Call{Kind: cpu.Direct, Target: cpu.Place{Address: address, Mode: mode}}
		for i := 0; i < maxStubs && jump.Kind == cpu.Direct; i++ {
			jump, _ = m.Code().Stub(jump.Target)
		}
		if name, ok = m.imports()[jump.Target.Address]; ok && jump.Kind == cpu.Slot {
			return name, true
		}
	}
	return "", false
}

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
	if m.Arch == nil {
		return
	}
	kind := &m.Arch.ELF
	symbols := m.ELF.Symbols(stdelf.SHT_DYNSYM)
	for r := range m.loaderRelocations() {
		switch r.Type {
		case kind.JumpSlot, kind.GlobalData:
			if s := symbols.At(int(r.Symbol)); r.Symbol != 0 && s.Type != stdelf.STT_OBJECT {
				imports[r.Offset] = string(symbols.Name(s))
			}
		case kind.Resolved:
			resolver := r.Addend
			if slot := cursor.New(m.Bytes(r.Offset), m.Arch.Order); m.PointerSize == 4 && slot.Left() >= 4 {
				resolver = uint64(slot.U32() &^ 1)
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

// pointers yields each address that the image's data holds, or that its loader hands out.
func (m *Image) pointers(yield func(uint64) bool) {
	for _, addresses := range []iter.Seq[uint64]{m.dataWords(), m.linkedAddresses()} {
		for address := range addresses {
			if !yield(address) {
				return
			}
		}
	}
}

// dataWords yields each aligned word that is loaded, other than code with no literals in it, as an image address.
func (m *Image) dataWords() iter.Seq[uint64] {
	var base uint64
	if m.PE != nil {
		base = m.PE.Base
	}
	return func(yield func(uint64) bool) {
		for _, s := range m.Segments {
			if m.ELF != nil && m.Movable && !s.Writable && !m.Arch.LiteralPools {
				// An address would need relocating, so what looks like one here is a size or an offset.
				continue
			}
			size := uint64(m.PointerSize)
			for at := -s.Address % size; at+size <= uint64(len(s.Data)); at += size {
				if end, inCode := m.Code().EndOf(s.Address + at); inCode && m.ELF != nil && len(m.ELF.Sections) > 0 && !m.Arch.LiteralPools {
					at += (end - s.Address - at) / size * size
					if at+size > uint64(len(s.Data)) {
						break
					}
				}
				c := cursor.At(s.Data, m.Arch.Order, at)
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
