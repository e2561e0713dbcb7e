package patch

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
)

// A reference is a way to an address among the code, other than a piece's jumps within itself and the calls of functions.
type reference struct {
	to uint64
	// from is the piece that has it.
	from int
	kind referenceKind
}

type referenceKind uint8

const (
	// jumped and entered are sure to lead there: by a direct jump, and by a call or a symbol.
	jumped referenceKind = iota
	entered
	landingPad
	// listed is an entry of what may be a table of offsets, stored a word of data that may be a pointer, and taken an operand.
	listed
	stored
	taken
	// accessed means that the code there must stay as it is.
	accessed
)

// findReferences reads all the file's code and data. It may find too many, but never too few.
func (p *planner) findReferences() {
	var mu sync.Mutex
	// The data takes its turn as the piece before the first.
	inBatches(1+len(p.pieces), func(first, end int) {
		s := survey{planner: p}
		for s.index = first - 1; s.index < end-1; s.index++ {
			if s.index == nowhere {
				s.readData()
			} else {
				s.readPiece()
			}
		}
		mu.Lock()
		defer mu.Unlock()
		p.references = append(p.references, s.found...)
	})
	slices.SortFunc(p.references, func(a, b reference) int {
		return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.from, b.from), cmp.Compare(a.kind, b.kind))
	})
	p.references = slices.Compact(p.references)
}

func (p *planner) referencesTo(start, end uint64) []reference {
	from := func(address uint64) int {
		return sort.Search(len(p.references), func(i int) bool { return p.references[i].to >= address })
	}
	return p.references[from(start):from(end)]
}

// survey collects the references of one piece after another.
type survey struct {
	*planner
	index int
	found []reference
	// starts holds the addresses of the piece's instructions, and tables those of the data that it may index.
	starts, tables []uint64
}

func (s *survey) isAmongCode(address uint64) bool {
	return address >= s.pieces[0].Address && address <= s.pieces[len(s.pieces)-1].End()
}

// add passes over the start of a function, to which anything may lead.
func (s *survey) add(to uint64, kind referenceKind) {
	if !s.isAmongCode(to) {
		return
	}
	i := s.pieceAt(to)
	if i == nowhere || s.pieces[i].Address != to || s.pieces[i].isPart || kind == accessed || kind == listed {
		s.found = append(s.found, reference{to, s.index, kind})
	}
}

func (s *survey) readPiece() {
	own := &s.pieces[s.index]
	if own.isData {
		return
	}
	s.starts, s.tables = s.starts[:0], s.tables[:0]
	for at := own.Address; at < own.End(); {
		rest := own.Bytes[at-own.Address:]
		if len(own.Bytes) <= maxFunctionSize {
			s.starts = append(s.starts, at)
		}
		if size := s.PlainSize(rest); size > 0 {
			at += uint64(size)
			continue
		}
		in := s.Outline(rest, at)
		at = max(in.End(), at+s.image.Arch.Sets[0].Alignment)
		switch {
		case in.Size == 0:
		case in.Direct && in.Flow == cpu.Calls:
			s.add(in.Target, entered)
		case in.Direct && !own.holds(in.Target):
			s.add(in.Target, jumped)
		case in.Use == cpu.AccessesAddress:
			s.add(in.Target, accessed)
		case in.Use == cpu.TakesAddress:
			s.add(in.Target, taken)
			s.tables = append(s.tables, in.Target)
		}
		if in.Constant != 0 && !s.image.Movable {
			s.add(uint64(in.Constant), stored)
		}
	}
	slices.Sort(s.tables)
	for _, table := range slices.Compact(s.tables) {
		s.readTable(table)
	}
	pads, ok := s.image.LandingPads(own.Address)
	if !ok {
		s.add(own.Address, accessed)
	}
	for _, pad := range pads {
		s.add(pad, landingPad)
	}
}

// readTable takes some data for a switch's offsets from its own start, for as long as it can be.
func (s *survey) readTable(table uint64) {
	const entrySize = 4
	for data := s.image.Bytes(table); len(data) >= entrySize; data = data[entrySize:] {
		target := table + uint64(int32(s.image.Arch.Order.Uint(data[:entrySize])))
		if !s.mayBeCase(target) {
			return
		}
		s.add(target, listed)
	}
}

// mayBeCase knows that a case which cannot happen may point at the end of some piece.
func (s *survey) mayBeCase(target uint64) bool {
	own := &s.pieces[s.index]
	if own.holds(target) {
		_, isStart := slices.BinarySearch(s.starts, target)
		return isStart || len(own.Bytes) > maxFunctionSize
	}
	if !s.isAmongCode(target) {
		return false
	}
	i := s.pieceAt(target)
	if i == nowhere || own.isPart || own.names == nil {
		return true
	}
	return s.pieces[i].isPart || s.pieces[i].names == nil || s.pieces[i].Address == target
}

// readData finds the pointers into code. In a file that can move, each is a relocation's addend or is where the loader can write.
func (s *survey) readData() {
	arch := s.image.Arch
	word := uint64(arch.PointerSize)
	for _, section := range s.image.Sections {
		segment := s.image.Segment(section.Address)
		if !section.Loaded || section.Code || segment == nil || strings.HasPrefix(section.Name, ".eh_frame") ||
			s.image.Movable && !segment.Writable && !strings.HasPrefix(section.Name, ".rel") {
			continue
		}
		// The kernel restarts a sequence only while the pc is between the addresses that this section gives.
		kind := stored
		if section.Name == "__rseq_cs" {
			kind = accessed
		}
		data := s.image.Bytes(section.Address)
		data = data[:min(section.Size, uint64(len(data)))]
		for at := -section.Address % word; at+word <= uint64(len(data)); at += word {
			s.add(arch.Order.Uint(data[at:at+word]), kind)
		}
	}
}
