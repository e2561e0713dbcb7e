package module

import (
	stdelf "debug/elf"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/symbol"
)

// stubAlignment is the least of any CPU's PLT entries.
const stubAlignment = 4

func isPLT(s Section) bool {
	return s.Name == ".plt" || s.Name == ".plt.sec" || s.Name == ".plt.got" || s.Name == ".iplt" || s.Name == ".MIPS.stubs"
}

// InPLT reports whether an address is among the stubs, which run into one another.
func (m *Image) InPLT(address uint64) bool {
	return slices.ContainsFunc(m.plts, func(s Section) bool { return s.Holds(address) })
}

// stubNames is the source of the names that end in @plt. It reads the stubs only for a question that is about one.
type stubNames struct {
	image *Image
	list  func() symbol.List
}

func (e *elfImage) stubNames() stubNames { return stubNames{e.Image, sync.OnceValue(e.nameStubs)} }

// At implements symbol.Names.
func (n stubNames) At(address uint64) (symbol.Symbol, bool) {
	if !n.image.InPLT(address) {
		return symbol.Symbol{}, false
	}
	return n.list().At(address)
}

// Named implements symbol.Names.
func (n stubNames) Named(name string) []symbol.Symbol {
	if !strings.HasSuffix(name, symbol.PLTSuffix) {
		return nil
	}
	return n.list().Named(name)
}

// All yields every symbol.
func (n stubNames) All() iter.Seq[symbol.Symbol] { return n.list().All() }

// nameStubs goes by the slot that each stub jumps through, since linkers order them in different ways.
func (e *elfImage) nameStubs() symbol.List {
	if e.Arch == nil {
		return nil
	}
	slots := map[uint64]elf.Relocation{}
	for r := range e.loaderRelocations {
		if r.Symbol != 0 || r.Type == e.Arch.ELF.Resolved {
			slots[r.Offset] = r
		}
	}
	dynamic, exported := e.parsed.Symbols(stdelf.SHT_DYNSYM), symbol.FromSymtab(e.parsed, stdelf.SHT_DYNSYM, nil)
	var symbols []symbol.Symbol
	for _, plt := range e.plts {
		for _, stub := range e.stubsIn(plt, slots) {
			r := slots[stub.slot]
			name := string(dynamic.Name(dynamic.At(int(r.Symbol))))
			if r.Symbol == 0 {
				// An indirect function has the name of its resolver.
				if resolver, _ := exported.At(r.Addend); resolver.Address == r.Addend {
					name = resolver.Name
				}
			}
			if name != "" {
				symbols = append(symbols, symbol.Symbol{Name: name + symbol.PLTSuffix, Address: stub.start, Size: stub.end - stub.start, Local: true})
			}
		}
	}
	return symbol.NewList(symbols)
}

type stub struct{ start, end, slot uint64 }

func (m *Image) stubsIn(plt Section, slots map[uint64]elf.Relocation) (stubs []stub) {
	end := plt.Address + min(plt.Size, uint64(len(m.Bytes(plt.Address))))
	for at := plt.Address; at < end; at += stubAlignment {
		jump, ok := m.Code().Stub(cpu.Place{Address: at})
		if _, bound := slots[jump.Target.Address]; !ok || !bound || jump.Kind != cpu.Slot {
			continue
		}
		// Padding leads into a stub too, so its start is the last place that does, or a landing pad there.
		last := len(stubs) - 1
		if last < 0 || stubs[last].end != jump.Return {
			stubs = append(stubs, stub{at, jump.Return, jump.Target.Address})
		} else if first, _ := m.Arch.Decode(m.Bytes(stubs[last].start), cpu.Place{Address: stubs[last].start}); !first.Landing {
			stubs[last].start = at
		}
	}
	// After a stub's jump comes its code for lazy binding; or, where there are
	// two instruction sets, the next stub's way in from the other one.
	if len(stubs) > 0 && !m.Arch.HasModes() {
		size := end - stubs[len(stubs)-1].start
		for i := range stubs[1:] {
			size = min(size, stubs[i+1].start-stubs[i].start)
		}
		for i := range stubs {
			stubs[i].end = stubs[i].start + size
		}
	}
	return stubs
}
