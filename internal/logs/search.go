package logs

import (
	"cmp"
	"errors"
	"iter"
	"math/bits"
	"slices"

	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/module"
)

// namedDemand is the least evidence, beyond what a search finds by chance, for a binary that the log names.
const namedDemand = 3

// How many more bits are demanded where the mentions may well be other modules'.
const (
	amongClusters = 4
	partOfCluster = 6
	secondPlace   = 10
)

// Limits on the search of one trace: its clusters, and the addresses of each that a search starts from.
const (
	maxClusters = 8
	maxAnchors  = 8
)

var (
	// errNoBase means that a binary may be the right one, but nothing says where it was loaded.
	errNoBase  = errors.New("the log does not say where it was loaded, and its addresses do not single out a place")
	errNoPlace = errors.New("no load address puts the log's return addresses after its calls")
)

// search looks for where the image was loaded. Programs load below libraries, so the likeliest cluster comes first.
func (t trial) search(demand int) error {
	t.mentions = slices.DeleteFunc(slices.Clone(t.mentions), func(m *mention) bool { return !m.Address.Known })
	if t.named {
		return t.searchCluster(max(demand, namedDemand))
	}
	groups, problem := clusters(t.mentions, t.image.End-t.image.Start), errNoPlace
	if demand = max(demand, unnamedDemand); len(groups) > 1 {
		demand += amongClusters
	}
	groups = slices.DeleteFunc(groups, func(cluster []*mention) bool { return !mayMeet(cluster, demand) })
	if len(groups) == 0 {
		return errNoBase
	}
	for _, cluster := range groups[:min(len(groups), maxClusters)] {
		t.mentions = cluster
		if err := t.searchCluster(demand); problem != nil && !errors.Is(err, errNoPlace) {
			if problem = err; err == nil {
				demand += secondPlace
			}
		}
	}
	return problem
}

// mayMeet reports whether a cluster could meet a demand at all. It cannot with too few addresses, or with only aligned ones, as data has.
func mayMeet(cluster []*mention, demand int) bool {
	const dataAlignment = 8
	hasName := slices.ContainsFunc(cluster, func(m *mention) bool { return m.Name != "" && m.standing > stray })
	if demand < stray.demand() {
		return len(cluster) > 1 || hasName
	}
	return len(cluster) > 2 && slices.ContainsFunc(cluster, func(m *mention) bool { return m.Address.Value%dataAlignment != 0 })
}

// searchCluster finds the one bias under which every mention that falls in the image fits it, and places those.
func (t trial) searchCluster(demand int) error {
	var best reading
	bestBits, rivalBits := -1, -leadBits
	// The more places there are to try, the more of them look alike.
	triedBits := bits.Len64(t.image.codeSize() / module.PageSize)
	t.least = demand + max(triedBits-1, 0)*3/2
	for bias := range t.biases() {
		r := reading{bias: facts.Some(bias)}
		found, err := t.try(r)
		if slices.ContainsFunc(t.mentions, func(m *mention) bool { return m.image == nil }) {
			found.bits -= partOfCluster
		}
		if unplace(t.mentions); err != nil {
			continue
		}
		if found.bits > bestBits {
			best, bestBits, rivalBits = r, found.bits, max(bestBits, rivalBits)
		} else {
			rivalBits = max(rivalBits, found.bits)
		}
	}
	if !best.bias.Known {
		return errNoPlace
	}
	if bestBits-rivalBits < leadBits || bestBits < t.least {
		return errNoBase
	}
	_, err := t.try(best)
	return err
}

// biases yields those that are worth weighing: each puts some anchor after a call, and few of the others elsewhere.
func (t trial) biases() iter.Seq[uint64] {
	anchors := anchors(t.mentions)
	steps := []uint64{0}
	if first := anchors[0]; first.role != returned {
		steps = append(steps, t.image.stepsBack(first.role)...)
	}
	fewest := 1
	if bestStanding(t.mentions) == stray {
		fewest = max(min(t.least/proofBits, 3), len(anchors)/2)
	}
	return func(yield func(uint64) bool) {
		seen := map[uint64]bool{}
		offer := func(bias uint64) bool {
			isNew := !seen[bias]
			seen[bias] = true
			return !isNew || yield(bias)
		}
		for _, anchor := range anchors[:max(len(anchors)-fewest+1, 0)] {
			if !t.image.ShowsCalls() || anchor.role == exact || anchor.role == unchecked {
				for bias := range t.image.Biases(anchor.Address.Value) {
					if !offer(bias) {
						return
					}
				}
				continue
			}
			for _, step := range steps {
				for _, at := range t.image.returnAddressesLike(anchor.Address.Value + step) {
					bias := anchor.Address.Value + step - at
					if t.followCalls(anchors, bias-step, fewest) && !offer(bias) {
						return
					}
				}
			}
		}
	}
}

// followCalls is the quick test of a bias: at least so many anchors must follow a call, and no more than a faulting pc and a damaged frame may not.
func (t trial) followCalls(anchors []*mention, bias uint64, fewest int) bool {
	const mostMisses = 2
	hits, misses := 0, 0
	for i, m := range anchors {
		if hits+len(anchors)-i < fewest || misses > mostMisses {
			return false
		}
		if at := m.Address.Value - bias; t.image.spans(at) {
			if _, follows := slices.BinarySearch(t.image.returnAddressesLike(at), at); follows {
				hits++
			} else if !m.isTop() && m.role != stepped {
				misses++
			}
		}
	}
	return hits >= fewest && misses <= mostMisses
}

// returnAddressesLike returns, in order, all that end in the same offset within a page as an address.
func (b *binary) returnAddressesLike(address uint64) []uint64 {
	offset := address % module.PageSize
	found, ok := b.returnAddresses[offset]
	if !ok {
		for bias := range b.Biases(offset) {
			if _, follows := b.findCallSite(offset - bias); follows {
				found = append(found, offset-bias)
			}
		}
		slices.Sort(found)
		b.returnAddresses[offset] = found
	}
	return found
}

// anchors picks some mentions from all along a trace, since any of them may belong to another module.
func anchors(mentions []*mention) []*mention {
	var distinct []*mention
	seen := map[uint64]bool{}
	for _, m := range mentions {
		if !seen[m.Address.Value] && m.role != exact {
			seen[m.Address.Value], distinct = true, append(distinct, m)
		}
	}
	switch {
	case len(distinct) == 0:
		return mentions[:1]
	case len(distinct) <= maxAnchors:
		return distinct
	}
	picked := make([]*mention, maxAnchors)
	for i := range picked {
		picked[i] = distinct[i*(len(distinct)-1)/(maxAnchors-1)]
	}
	return picked
}

// clusters splits mentions where their addresses lie too far apart to be in one image.
func clusters(mentions []*mention, size uint64) [][]*mention {
	sorted := slices.SortedStableFunc(slices.Values(mentions), func(a, b *mention) int { return cmp.Compare(a.Address.Value, b.Address.Value) })
	var groups [][]*mention
	start := 0
	for i := range sorted {
		if i+1 == len(sorted) || sorted[i+1].Address.Value-sorted[i].Address.Value > size {
			groups, start = append(groups, sorted[start:i+1]), i+1
		}
	}
	return groups
}
