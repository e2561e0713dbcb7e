package module

import (
	"bytes"
	stdelf "debug/elf"
	stdpe "debug/pe"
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
		name, ok = m.importsBySlot()[address]
		return name, ok
	}
	for _, mode := range m.Arch.Modes() {
		jump := cpu.Call{Kind: cpu.Direct, Target: cpu.Place{Address: address, Mode: mode}}
		for i := 0; i < maxStubs && jump.Kind == cpu.Direct; i++ {
			jump, _ = m.Code().Stub(jump.Target)
		}
		if name, ok = m.importsBySlot()[jump.Target.Address]; ok && jump.Kind == cpu.Slot {
			return name, true
		}
	}
	return "", false
}

func (m *Image) importsBySlot() map[uint64]string {
	m.code.importsOnce.Do(func() { m.code.imports = m.reader().imports() })
	return m.code.imports
}

// loaderRelocations yields the relocations that are applied when the image is loaded.
func (e *elfImage) loaderRelocations(yield func(elf.Relocation) bool) {
	for i, s := range e.Sections {
		if !s.Loaded {
			continue
		}
		for r := range e.parsed.Relocations(&e.parsed.Sections[i]) {
			if !yield(r) {
				return
			}
		}
	}
}

func (e *elfImage) imports() map[uint64]string {
	if e.Arch == nil {
		return nil
	}
	imports, kind, symbols := map[uint64]string{}, &e.Arch.ELF, e.parsed.Symbols(stdelf.SHT_DYNSYM)
	for slot, s := range e.symbolSlots(symbols) {
		if s.Type != stdelf.STT_OBJECT {
			imports[slot] = string(symbols.Name(s))
		}
	}
	for r := range e.loaderRelocations {
		switch r.Type {
		case kind.JumpSlot, kind.GlobalData:
			if s := symbols.At(int(r.Symbol)); r.Symbol != 0 && s.Type != stdelf.STT_OBJECT {
				imports[r.Offset] = string(symbols.Name(s))
			}
		case kind.Resolved:
			resolver := r.Addend
			if slot := cursor.New(e.Bytes(r.Offset), e.Arch.Order); e.PointerSize == 4 && slot.Left() >= 4 {
				resolver = uint64(slot.U32() &^ 1)
			}
			s, _ := e.Symbols().At(resolver)
			imports[r.Offset] = strings.TrimSuffix(s.Name, "_ifunc")
		}
	}
	return imports
}

// imports reads the import directory, as the PE format's ".idata" chapter describes it.
func (p *peImage) imports() map[uint64]string {
	const maxImports, maxName, entrySize = 1 << 18, 4096, 20
	imports, size, steps := map[uint64]string{}, p.PointerSize, 0
	for c := cursor.New(p.parsed.Directory(stdpe.IMAGE_DIRECTORY_ENTRY_IMPORT), cursor.Little); c.Left() >= entrySize; {
		lookup := cursor.New(p.Bytes(uint64(c.U32())), cursor.Little)
		c.Skip(12)
		for slot := uint64(c.U32()); slot != 0 && steps < maxImports; slot, steps = slot+uint64(size), steps+1 {
			entry := lookup.Uint(size)
			if entry == 0 {
				break
			}
			// An import by ordinal has its top bit set, and so leads to no name.
			text := p.Bytes(entry + 2)
			name, _, _ := bytes.Cut(text[:min(len(text), maxName)], []byte{0})
			imports[slot] = string(name)
		}
	}
	return imports
}
