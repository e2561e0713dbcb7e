package patch

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/symbol"
)

type piece struct {
	cpu.Stretch
	names []string
	// isPart is set if it is not entered as a function is, and isData if it is no code at all.
	isPart, isData   bool
	hasTable, wanted bool
	// endsInLibrary is set if it may leave by a tail call into one.
	endsInLibrary bool
}

func (p *piece) function() Function { return Function{p.Address, p.names} }

func (p *piece) holds(address uint64) bool { return address-p.Address < uint64(len(p.Bytes)) }

// startUp names the code that the linker adds to every program. Nobody misses it in a trace.
var startUp = []string{
	"_start", "_init", "_fini", "frame_dummy", "register_tm_clones", "deregister_tm_clones", "__do_global_dtors_aux",
	"call_weak_fn", "__wrap_main", "_dl_relocate_static_pie", "__libc_csu_init", "__libc_csu_fini",
}

func (p *piece) isStartUp() bool { return p.names != nil && slices.Contains(startUp, p.names[0]) }

// isPartName knows GCC's and clang's names for the parts of a function. GCC's f.part.0 is a function of its own.
func isPartName(name string) bool {
	return strings.Contains(name, ".cold") || strings.Contains(name, ".__part.") || strings.HasSuffix(name, ".eh")
}

// code returns a stretch of instructions, cut off where their section ends.
func (p *planner) code(address, size uint64) cpu.Stretch {
	for i := range p.image.Sections {
		if s := &p.image.Sections[i]; s.Code && s.Holds(address) {
			bytes := p.image.Bytes(address)
			return cpu.Stretch{Address: address, Bytes: bytes[:min(size, s.Address+s.Size-address, uint64(len(bytes)))]}
		}
	}
	return cpu.Stretch{Address: address}
}

// findFunctions makes a piece of each symbol among the code, other than those inside another.
func (p *planner) findFunctions() {
	var symbols []symbol.Symbol
	for s := range p.image.Symbols().All() {
		// Link-time optimization leaves empty symbols whose addresses are offsets in the debug info.
		isOffset := s.Data && s.Size == 0
		segment := p.image.Segment(s.Address)
		if segment != nil && segment.Executable && !isOffset && !p.image.InPLT(s.Address) {
			symbols = append(symbols, s)
		}
	}
	slices.SortFunc(symbols, func(a, b symbol.Symbol) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(b.Size, a.Size))
	})
	last := &piece{}
	for _, s := range symbols {
		switch {
		case last.holds(s.Address) && s.Data:
			p.references = append(p.references, reference{s.Address, nowhere, accessed})
		case last.holds(s.Address) && s.Address != last.Address:
			p.references = append(p.references, reference{s.Address, nowhere, entered})
		case last.holds(s.Address):
			last.names = append(last.names, s.Name)
		default:
			if code := p.code(s.Address, s.Size); len(code.Bytes) > 0 {
				p.pieces = append(p.pieces, piece{Stretch: code, names: []string{s.Name}, isData: s.Data, isPart: isPartName(s.Name)})
				last = &p.pieces[len(p.pieces)-1]
			}
		}
	}
}

// choose marks the functions that are wanted, and reports whether there are any.
func (p *planner) choose() bool {
	inBatches(len(p.pieces), func(first, end int) {
		for i := first; i < end; i++ {
			at := &p.pieces[i]
			at.wanted = !at.isData && !at.isPart && !at.isStartUp() && (p.Wants == nil || p.Wants(at.function()))
		}
	})
	return slices.ContainsFunc(p.pieces, func(at piece) bool { return at.wanted })
}

// fillGaps adds the code that has no symbols, whose jumps matter too, and reads what the unwind tables say of each piece.
func (p *planner) fillGaps() error {
	var unnamed []piece
	for _, section := range p.image.Sections {
		if !section.Code || p.image.InPLT(section.Address) {
			continue
		}
		code := p.code(section.Address, section.Size)
		at := code.Address
		for _, next := range p.pieces[p.firstFrom(at):p.firstFrom(code.End())] {
			unnamed = p.appendUnnamed(unnamed, cpu.Stretch{Address: at, Bytes: code.Before(next.Address)[at-code.Address:]})
			at = min(next.End(), code.End())
		}
		unnamed = p.appendUnnamed(unnamed, cpu.Stretch{Address: at, Bytes: code.From(at)})
	}
	if len(p.pieces)+len(unnamed) > maxPieces {
		return fmt.Errorf("has more than %d million functions and other pieces of code", maxPieces/1_000_000)
	}
	p.pieces = append(p.pieces, unnamed...)
	slices.SortFunc(p.pieces, func(a, b piece) int { return cmp.Compare(a.Address, b.Address) })
	p.indexPieces()
	inBatches(len(p.pieces), func(first, end int) {
		for i := first; i < end; i++ {
			at := &p.pieces[i]
			r, ok := p.image.Rule(at.Address)
			at.hasTable, at.isPart = ok, at.isPart || ok && !p.isFrameless(&r)
		}
	})
	balance := 0
	for _, at := range p.pieces {
		if at.hasTable && at.names != nil && !at.isStartUp() {
			balance++
		} else if at.names != nil && !at.isData && !at.isStartUp() {
			balance--
		}
	}
	p.needsTables = balance > 0
	return nil
}

// appendUnnamed splits a gap between symbols by the unwind tables, and failing those, after each jump or return.
func (p *planner) appendUnnamed(pieces []piece, gap cpu.Stretch) []piece {
	for at := gap.Address; at < gap.End() && len(pieces) <= maxPieces; {
		in := p.Outline(gap.From(at), at)
		if in.Padding {
			at = in.End()
			continue
		}
		_, end, ok := p.image.Extent(at)
		if !ok || end <= at {
			for in.Size > 0 && in.Continues() && !in.Padding && in.End() < gap.End() {
				in = p.Outline(gap.From(in.End()), in.End())
			}
			end = max(in.End(), in.Address+p.image.Arch.Set(cpu.Standard).Alignment)
		}
		end = min(end, gap.End())
		pieces = append(pieces, piece{Stretch: cpu.Stretch{Address: at, Bytes: gap.From(at)[:end-at]}})
		at = end
	}
	return pieces
}

// isFrameless reports whether a rule has the stack and the return address as a call leaves them.
func (p *planner) isFrameless(r *rule.Rule) bool {
	arch := p.image.Arch
	saved, isSaved := r.Find(r.ReturnAddress)
	inPlace := !isSaved || saved.How == rule.Unchanged
	if arch.CallPushes() {
		inPlace = isSaved && saved.How == rule.AtOffset && saved.Offset == -arch.PushedByCall()
	}
	return inPlace && !r.Signal && r.CFA.Expression == nil && r.CFA.Register == arch.SP && r.CFA.Offset == arch.PushedByCall()
}

// blockSize is that of a few functions.
const blockSize = 512

// indexPieces spares most of a search for each call in the file. It stops at a stretch with few pieces, which might be huge.
func (p *planner) indexPieces() {
	for i := range p.pieces {
		block := (p.pieces[i].Address - p.pieces[0].Address) / blockSize
		for block >= uint64(len(p.blocks)) && len(p.blocks) < 16*len(p.pieces) {
			p.blocks = append(p.blocks, int32(i))
		}
	}
}

// firstFrom returns the index of the first piece that starts at an address or after it.
func (p *planner) firstFrom(address uint64) int {
	first, end := 0, len(p.pieces)
	if len(p.blocks) > 0 {
		if block := (address - p.pieces[0].Address) / blockSize; block < uint64(len(p.blocks)-1) {
			first, end = int(p.blocks[block]), int(p.blocks[block+1])
		}
	}
	return first + sort.Search(end-first, func(i int) bool { return p.pieces[first+i].Address >= address })
}

// nowhere is the index of no piece, and of no instruction.
const nowhere = -1

func (p *planner) pieceAt(address uint64) int {
	if i := p.firstFrom(address+1) - 1; i >= 0 && p.pieces[i].holds(address) {
		return i
	}
	return nowhere
}
