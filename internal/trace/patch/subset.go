package patch

import "slices"

// Subset takes a plan of all functions, with no data, and returns one for some of its functions, with their data.
// That is much quicker than planning. The two arguments are as in Options.
func (p *Plan) Subset(wants func(Function) bool, data func(Function) []byte) (*Plan, error) {
	subset := newPlan(p.image)
	subset.low, subset.high = p.low, p.high
	for reason, functions := range p.Summary.LeftAlone {
		if functions = slices.DeleteFunc(slices.Clone(functions), func(f Function) bool { return !wants(f) }); len(functions) > 0 {
			subset.Summary.LeftAlone[reason] = functions
		}
	}
	stubs := slices.Clone(p.stubs)
	inBatches(len(stubs), func(first, end int) {
		for i := first; i < end; i++ {
			s := &stubs[i]
			if s.records = s.records && wants(s.Function); s.records {
				s.data = data(s.Function)
				s.size.points += paddedSize(s.data)
			}
		}
	})
	lends := map[uint64]bool{}
	for _, s := range stubs {
		if s.records && s.lender != 0 {
			lends[s.lender] = true
		}
	}
	packer, spare := newPacker(p.image.Arch), &contents{}
	subset.stubs = stubs[:0]
	for _, s := range stubs {
		if !s.records && lends[s.Address] {
			// Its instructions must still move out of the island's way.
			p.unpack(&s, spare)
			for i := range spare.moves {
				spare.moves[i].probes = nil
			}
			packer.pack(&s, spare)
		}
		if s.records || lends[s.Address] {
			subset.add(&s)
		}
	}
	return subset.finish()
}
