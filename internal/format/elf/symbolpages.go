package elf

import (
	"debug/elf"
	"encoding/binary"
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	symbolPageSize = 4096
	// The pages share so many chains. One more has the symbols that are too large to be found by their page.
	pageChains = 1024
	largeChain = pageChains
)

// SymbolPages finds the symbols around an address. It takes one pass to make, a twentieth of the time of sorting them.
type SymbolPages struct {
	// Files has the index of each STT_FILE symbol, which heads the local symbols of a file.
	Files []int

	table *SymbolTable
	// last has the last symbol of each chain, and previous the one before each symbol. The null symbol ends a chain.
	last     [pageChains + 1]uint32
	previous []uint32
}

// Pages chains the symbols that have a size by the page that they start in.
func (t *SymbolTable) Pages() *SymbolPages {
	p := &SymbolPages{table: t, previous: make([]uint32, t.Len())}
	for i := 1; i < len(p.previous); i++ {
		value, size, info := t.glance(i)
		chain := value / symbolPageSize % pageChains
		if size >= symbolPageSize || t.sections != nil {
			chain = largeChain
		}
		if elf.ST_TYPE(info) == elf.STT_FILE {
			p.Files = append(p.Files, i)
		} else if size > 0 {
			p.previous[i], p.last[chain] = p.last[chain], uint32(i)
		}
	}
	return p
}

// Around yields the index of each symbol that may cover an address.
func (p *SymbolPages) Around(address uint64) iter.Seq[int] {
	page := address / symbolPageSize
	return func(yield func(int) bool) {
		for _, chain := range [...]uint64{page % pageChains, (page - 1) % pageChains, largeChain} {
			for i := p.last[chain]; i != 0; i = p.previous[i] {
				// The lowest bit of a value may give an instruction set.
				value, size, _ := p.table.glance(int(i))
				if (address-value&^1 <= size || p.table.sections != nil) && !yield(int(i)) {
					return
				}
			}
		}
	}
}

// glance reads part of a symbol, several times as quickly as At.
func (t *SymbolTable) glance(index int) (value, size uint64, info byte) {
	entry, little, big := t.entries[index*t.entrySize():], binary.LittleEndian, binary.BigEndian
	switch {
	case t.wordSize == 8 && t.order == cursor.Little:
		return little.Uint64(entry[8:]), little.Uint64(entry[16:]), entry[4]
	case t.wordSize == 8:
		return big.Uint64(entry[8:]), big.Uint64(entry[16:]), entry[4]
	case t.order == cursor.Little:
		return uint64(little.Uint32(entry[4:])), uint64(little.Uint32(entry[8:])), entry[12]
	}
	return uint64(big.Uint32(entry[4:])), uint64(big.Uint32(entry[8:])), entry[12]
}
