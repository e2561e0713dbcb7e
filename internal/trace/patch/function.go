package patch

import (
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/cpu"
)

// function is the one that is being planned, with its parts.
type function struct {
	*planner
	// owned holds its pieces, its own first. instructions holds theirs and the padding after them, by address.
	owned        []int
	instructions []instruction
	// entry is the first instruction, or the one after those that an indirect call must land on.
	entry int
	// has says which kinds of reference lead into its middle.
	has       [accessed]bool
	probes    []placedProbe
	inexact   bool
	data      []byte
	lacksRoom bool
	doors
	// contents is that of the last stub.
	contents contents
	packer   *packer
}

func (p *planner) newFunction() *function {
	return &function{planner: p, packer: newPacker(p.image.Arch)}
}

type instruction struct {
	cpu.Outline
	// target is where it jumps within the function. The jumps to it are a list, from firstSource by nextSource.
	target, firstSource, nextSource int32
	// follows is set if it starts where the one before ends, and fallenInto if that one also runs on into it.
	follows, fallenInto bool
	pinned, isPad       bool
	// A pinned one may be a case of one of the function's own switches, or be entered in some other way.
	isCase, isEntered bool
	// callee is set in a library call.
	callee uint64
	// spare marks padding that never runs. unreached marks other bytes to which we know no way.
	spare, unreached bool
	moved, shortDoor bool
}

// plan returns the stub of the function that starts a piece, or why it has none.
func (f *function) plan(index int) (*stub, Reason) {
	*f = function{
		planner: f.planner, packer: f.packer, contents: f.contents, owned: append(f.owned[:0], index),
		instructions: f.instructions[:0], probes: f.probes[:0], doors: doors{changes: f.changes},
	}
	switch own := &f.pieces[index]; {
	case own.isPart:
		return nil, OddEntry
	case !own.hasTable && f.needsTables:
		return nil, NoTable
	}
	for _, step := range [...]func() Reason{f.decode, f.link, f.pin, f.findProbes, f.placeProbes} {
		if reason := step(); reason != "" {
			return nil, reason
		}
	}
	if len(f.probes) == 0 {
		return nil, ""
	}
	return f.stub(), ""
}

func (f *function) own() *piece { return &f.pieces[f.owned[0]] }

// decode reads the function, and each part that only it jumps to.
func (f *function) decode() Reason {
	for n, size := 0, 0; n < len(f.owned); n++ {
		code := &f.pieces[f.owned[n]]
		if size += len(code.Bytes); size > maxFunctionSize {
			return TooLong
		}
		for at := code.Address; at < code.End(); {
			f.instructions = append(f.instructions, instruction{})
			in, rest := &f.instructions[len(f.instructions)-1], code.Bytes[at-code.Address:]
			if in.Address, in.Size = at, uint8(f.PlainSize(rest)); in.Size == 0 {
				in.Outline = f.Outline(rest, at)
			}
			if at = in.End(); in.Size == 0 {
				return Unreadable
			}
			if in.Direct && in.Flow == cpu.Jumps && !code.holds(in.Target) {
				f.adopt(f.pieceAt(in.Target))
			}
		}
		f.decodePadding(f.owned[n])
	}
	if len(f.owned) > 1 {
		sort.Slice(f.instructions, func(a, b int) bool { return f.instructions[a].Address < f.instructions[b].Address })
	}
	return ""
}

func (f *function) adopt(index int) {
	if index == nowhere || !f.pieces[index].isPart || f.pieces[index].wanted || slices.Contains(f.owned, index) {
		return
	}
	for _, r := range f.referencesTo(f.pieces[index].Address, f.pieces[index].End()) {
		if r.kind <= entered && !slices.Contains(f.owned, r.from) {
			return
		}
	}
	f.owned = append(f.owned, index)
}

// decodePadding adds what lies between a piece and the next, if it is padding.
func (f *function) decodePadding(index int) {
	const most = 32
	end, size := f.pieces[index].End(), uint64(most)
	if index+1 < len(f.pieces) {
		size = min(size, f.pieces[index+1].Address-end)
	}
	if f.ShortJumpSize == 0 || size == 0 {
		return
	}
	padding := f.code(end-1, size+1) // Starting inside the piece keeps to its section.
	for in := f.Outline(padding.From(end), end); in.Padding; in = f.Outline(padding.From(in.End()), in.End()) {
		f.instructions = append(f.instructions, instruction{Outline: in})
	}
}

func (f *function) bytesOf(in *instruction) []byte { return f.image.Bytes(in.Address)[:in.Size] }

// find returns the instruction that holds an address, or nowhere.
func (f *function) find(address uint64) int {
	i := sort.Search(len(f.instructions), func(i int) bool { return f.instructions[i].Address > address }) - 1
	if i < 0 || address >= f.instructions[i].End() {
		return nowhere
	}
	return i
}

// link finds the entry, and joins each jump within the function to its target.
func (f *function) link() Reason {
	for i := range f.instructions {
		in := &f.instructions[i]
		in.target, in.firstSource, in.follows = nowhere, nowhere, i > 0 && f.instructions[i-1].End() == in.Address
	}
	for f.entry = f.find(f.own().Address); f.instructions[f.entry].Landing; f.entry++ {
		if !f.own().holds(f.instructions[f.entry].End()) {
			return TooShort
		}
	}
	for i := range f.instructions {
		in := &f.instructions[i]
		if !in.Direct || in.Flow != cpu.Jumps {
			continue
		}
		switch to := f.find(in.Target); {
		case to == nowhere, in.Target == f.own().Address && to != f.entry:
		case f.instructions[to].Address != in.Target:
			return OddJumps
		default:
			in.target, in.nextSource, f.instructions[to].firstSource = int32(to), f.instructions[to].firstSource, int32(i)
		}
	}
	return ""
}

// pin marks each instruction that can be reached in a way that we cannot redirect.
func (f *function) pin() Reason {
	for _, index := range f.owned {
		end := f.pieces[index].End()
		for i := f.find(end-1) + 1; i < len(f.instructions) && f.instructions[i].follows && f.pieceAt(end) == nowhere; i++ {
			end = f.instructions[i].End()
		}
		for _, r := range f.referencesTo(f.pieces[index].Address, end) {
			if reason := f.pinReference(r, f.pieces[index].holds(r.to)); reason != "" {
				return reason
			}
		}
	}
	f.instructions[f.find(f.own().Address)].pinned, f.instructions[f.entry].pinned = true, true
	runs := false
	for i := range f.instructions {
		in := &f.instructions[i]
		in.fallenInto = runs && in.follows
		if in.fallenInto && f.instructions[i-1].Flow != cpu.Next && !f.instructions[i-1].Conditional {
			in.pinned = true // A call, the kernel or a signal's handler comes back here.
		}
		mayRun := in.follows && f.instructions[i-1].unreached && f.instructions[i-1].Continues()
		if !in.fallenInto && !in.pinned && in.firstSource == nowhere {
			in.spare, in.unreached, in.Fixed = in.Padding && !mayRun, !in.Padding || mayRun, true
		}
		in.pinned = in.pinned || mayRun
		runs = in.Continues() && !in.spare && !in.unreached
	}
	return ""
}

func (f *function) pinReference(r reference, inside bool) Reason {
	in, isOwn := &f.instructions[f.find(r.to)], slices.Contains(f.owned, r.from)
	switch {
	case r.kind == accessed, r.kind == taken && in.Address != r.to:
		return UsedAsData
	case r.kind == jumped && isOwn:
	case in.Address != r.to && r.kind <= landingPad, r.kind == entered && isOwn && inside:
		return OddJumps
	case r.to == f.own().Address && r.kind == listed && isOwn:
		return OddJumps // A case that is the entry would count as a call.
	case in.Address == r.to && r.to != f.own().Address:
		in.pinned, in.isPad = true, in.isPad || r.kind == landingPad
		in.isCase, in.isEntered = in.isCase || r.kind >= listed, in.isEntered || r.kind <= entered
		f.has[r.kind] = f.has[r.kind] || inside && (isOwn || r.kind != listed)
	}
	return ""
}
