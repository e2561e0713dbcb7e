package logs

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"github.com/backtrail/backtrail/internal/logs/facts"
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

// mayMeet spares the search of what cannot be a trace: too few addresses, or only such as data has.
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
	bestBits, rivalBits, tried, seen := -1, -leadBits, 0, map[uint64]bool{}
	anchors := anchors(t.mentions)
	for _, anchor := range anchors {
		for bias := range t.image.Biases(anchor.Address.Value) {
			tried++
			if !t.mayBeAt(anchor, anchor.Address.Value-bias) || seen[bias] {
				continue
			}
			seen[bias] = true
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
	}
	if !best.bias.Known {
		return errNoPlace
	}
	// Every anchor of a whole cluster tries the same biases. The more there are, the more places look alike.
	triedBits := bits.Len(uint(tried/len(anchors))) - 1
	if bestBits-rivalBits < leadBits || bestBits < demand+triedBits*3/2 {
		return errNoBase
	}
	_, err := t.try(best)
	return err
}

// mayBeAt is the quick test of an anchor.
func (t trial) mayBeAt(m *mention, at uint64) bool {
	if m.role == exact || m.role == unchecked || !t.image.ShowsCalls() {
		return true
	}
	_, follows := t.image.CallSite(at)
	if !follows && m.role != returned {
		_, follows = t.image.callEnding(at, m.role)
	}
	return follows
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
	most := maxAnchors
	if bestStanding(mentions) == stray {
		most = 2
	}
	switch {
	case len(distinct) == 0:
		return mentions[:1]
	case len(distinct) <= most:
		return distinct
	}
	picked := make([]*mention, most)
	for i := range picked {
		picked[i] = distinct[i*(len(distinct)-1)/(most-1)]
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
