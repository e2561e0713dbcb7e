package patch

import "slices"

// A function that is too small to hold an island borrows one from a neighbour, which is planned again to make room for it.

// unplaced stands for a borrowed island until a neighbour has been found.
const unplaced = ^uint64(0)

// borrowIslands tries once more for the functions whose entry or exits found no room.
func (p *planner) borrowIslands(stubs []*stub, reasons []Reason) {
	if p.ShortJumpSize == 0 {
		return
	}
	f, borrower := p.newFunction(), p.newFunction()
	// lent holds the doors that each piece has made room for, in order. It is empty for one that has borrowed.
	lent := map[int][]uint64{}
	for i := range p.pieces {
		if _, hasLent := lent[i]; hasLent || reasons[i] != TooShort && (stubs[i] == nil || !stubs[i].lacksRoom) {
			continue
		}
		p.mayBorrow = true
		s, _ := borrower.plan(i)
		if p.mayBorrow = false; s == nil || stubs[i] != nil && s.inexact {
			continue
		}
		// The island is the door after the one that jumps to it.
		doors := borrower.contents.doors
		n := slices.IndexFunc(doors, func(d door) bool { return d.island == unplaced })
		if n < 0 {
			continue
		}
		if island, ok := f.findLender(i, doors[n].Address, stubs, lent); ok {
			doors[n].island, doors[n+1].Stretch, s.lender = island, p.code(island, uint64(p.JumpSize)), f.own().Address
			borrower.packer.pack(s, &borrower.contents)
			stubs[i], reasons[i], lent[i] = s, "", nil
		}
	}
}

// findLender returns an island for a door of one piece, from the nearest other that can give it.
func (f *function) findLender(borrower int, door uint64, stubs []*stub, lent map[int][]uint64) (island uint64, ok bool) {
	// Planning a larger one again is not worth the time.
	const largest = 16 << 10
	for n := 1; n < int(f.ShortReach); n++ {
		i := outwards(borrower, n)
		if i < 0 || i >= len(f.pieces) {
			continue
		}
		at := &f.pieces[i]
		doors, isKnown := lent[i]
		if isKnown && doors == nil || at.End()+f.ShortReach < door || at.Address > door+f.ShortReach ||
			at.isData || at.names == nil || len(at.Bytes) > largest || stubs[i] == nil && f.Imports != nil {
			continue
		}
		doors = append(slices.Clip(doors), door)
		if _, reason := f.plan(i); reason == "" && !slices.ContainsFunc(doors, func(door uint64) bool { return !f.lend(door) }) {
			if s := f.stub(); len(f.contents.moves) > 0 {
				stubs[i] = s
			}
			lent[i] = doors
			return f.islands[len(f.islands)-1], true
		}
	}
	return 0, false
}

// lend adds an island for another function's door.
func (f *function) lend(door uint64) bool {
	return f.try(plain, func() bool {
		f.short = append(f.short, door)
		return true
	})
}

// outwards counts from a middle: one below, one above, two below, and so on.
func outwards(middle, n int) int { return middle + (n+1)/2*(1-n%2*2) }
