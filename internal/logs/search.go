package logs

import (
	"cmp"
	"errors"
	"slices"

	"github.com/backtrail/backtrail/internal/module"
)

// The most that a search may expect to find by chance, were the binary the wrong
// one. A binary that the log names is likelier to be right than one that it does not.
const (
	namedModuleOdds   = 1.0 / 2
	unnamedModuleOdds = 1.0 / 16
)

// How much smaller the odds must be where the sites may well be other modules'.
const (
	amongClusters = 16
	partOfCluster = 64
	secondPlace   = 1024
)

// Limits on the search of one trace: its clusters, and the addresses of each that a search starts from.
const (
	maxClusters = 8
	maxAnchors  = 8
)

var errNoPlace = errors.New("no load address puts the log's return addresses after its calls")

// searchClusters looks for an image among sites that name no module. Programs
// load below libraries, so the likeliest cluster comes first.
func searchClusters(sites []*site, image *module.Image) error {
	groups, odds, problem := clusters(sites, image.End-image.Start), unnamedModuleOdds, errNoPlace
	if len(groups) > 1 {
		odds /= amongClusters
	}
	for _, cluster := range groups[:min(len(groups), maxClusters)] {
		_, err := search(cluster, image, odds)
		if problem != nil && !errors.Is(err, errNoPlace) {
			if problem = err; err == nil {
				odds /= secondPlace
			}
		}
	}
	return problem
}

// search finds the one bias under which every site that falls in an image fits it, and places those sites.
// Sites that name their module must all fall in it.
func search(sites []*site, image *module.Image, odds float64) (evidence, error) {
	var best struct {
		evidence
		bias   uint64
		inside int
	}
	tried, ties, seen := 0, 0, map[uint64]bool{}
	for _, anchor := range anchors(sites) {
		for bias := range image.Biases(anchor.address.value) {
			tried++
			if _, follows := image.CallSite(anchor.address.value - bias); seen[bias] || !follows && anchor.role != exact && image.ShowsCalls() {
				continue
			}
			seen[bias] = true
			inside := placeAt(sites, image, bias)
			found, err := weigh(sites, image)
			if unplace(sites); err != nil || inside < len(sites) && anchor.module != "" && !anchor.weak {
				continue
			}
			if lead := cmp.Or(found.names-best.names, inside-best.inside, found.calls-best.calls); lead > 0 {
				best.evidence, best.bias, best.inside, ties = found, bias, inside, 0
			} else if lead == 0 {
				ties++
			}
		}
	}
	if best.inside == 0 {
		return evidence{}, errNoPlace
	}
	// Every anchor of a whole cluster tries the same biases.
	if best.inside == len(sites) {
		tried /= len(anchors(sites))
	} else {
		odds /= partOfCluster
	}
	if ties > 0 || float64(tried)*best.chance() > odds {
		return evidence{}, errNoBase
	}
	placeAt(sites, image, best.bias)
	return best.evidence, nil
}

// anchors picks some sites from all along a trace, since any of them may belong to another module.
func anchors(sites []*site) []*site {
	var distinct []*site
	seen := map[uint64]bool{}
	for _, s := range sites {
		if s.address.known && !seen[s.address.value] {
			seen[s.address.value], distinct = true, append(distinct, s)
		}
	}
	if len(distinct) <= maxAnchors {
		return distinct
	}
	picked := make([]*site, maxAnchors)
	for i := range picked {
		picked[i] = distinct[i*(len(distinct)-1)/(maxAnchors-1)]
	}
	return picked
}

// placeAt places the sites that a bias puts within an image, and counts them.
func placeAt(sites []*site, image *module.Image, bias uint64) (inside int) {
	for _, s := range sites {
		if at := s.address.value - bias; s.address.known && spans(image, at) {
			s.image, s.at = image, at
			inside++
		}
	}
	return inside
}

// spans reports whether an address is the image's. Firmware has the ROM and RAM of others between its segments.
func spans(image *module.Image, at uint64) bool {
	if image.Movable {
		return image.Start <= at && at < image.End
	}
	return image.Segment(at) != nil || image.Segment(at-1) != nil
}

// clusters splits sites where their addresses lie too far apart to be in one image.
func clusters(sites []*site, size uint64) [][]*site {
	sorted := slices.SortedStableFunc(slices.Values(sites), func(a, b *site) int { return cmp.Compare(a.address.value, b.address.value) })
	var groups [][]*site
	start := 0
	for i := range sorted {
		if i+1 == len(sorted) || sorted[i+1].address.value-sorted[i].address.value > size {
			groups, start = append(groups, sorted[start:i+1]), i+1
		}
	}
	return groups
}
