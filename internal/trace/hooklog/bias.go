package hooklog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/module"
)

// maxProbes is how many functions are tried as one that lies in the program, and not in a library.
const maxProbes = 64

// findBias returns where the program was loaded: the page-aligned place that
// puts the most functions at a function's start, and call sites just after a call.
func findBias(image *module.Image, pairs []pair) (uint64, error) {
	scores := map[uint64]int{}
	var probed []uint64
	for _, p := range pairs {
		if slices.Contains(probed, p.function) {
			continue
		}
		if probed = append(probed, p.function); len(probed) > maxProbes {
			break
		}
		for bias := range image.Biases(p.function) {
			if _, seen := scores[bias]; !seen && startsFunction(image, p.function-bias) {
				scores[bias] = score(image, pairs, bias)
			}
		}
	}
	biases := slices.SortedFunc(maps.Keys(scores), func(a, b uint64) int { return scores[b] - scores[a] })
	switch {
	case len(biases) == 0 || scores[biases[0]] <= 0:
		return 0, fmt.Errorf("its addresses do not fit %s; give -e the very build that wrote it", image.Path)
	case len(biases) > 1 && scores[biases[0]] == scores[biases[1]]:
		return 0, fmt.Errorf("it has too few calls to tell where %s was loaded; log more, or link with -no-pie", image.Path)
	}
	return biases[0], nil
}

// score counts the addresses that fit, less those that lie in the program but do not.
func score(image *module.Image, pairs []pair, bias uint64) int {
	// One misfit outweighs several fits, since a rebuild leaves the first functions in place.
	const misfit, enough = -4, -64
	total := 0
	for _, p := range pairs {
		if function := p.function - bias; startsFunction(image, function) {
			total++
		} else if inImage(image, function) {
			total += misfit
		}
		if site := p.site - bias; inImage(image, site) && image.ShowsCalls() {
			if _, follows := image.CallSite(site); follows {
				total++
			} else {
				total += misfit
			}
		}
		if total < enough {
			break
		}
	}
	return total
}

func inImage(image *module.Image, address uint64) bool { return image.Segment(address) != nil }

func startsFunction(image *module.Image, address uint64) bool {
	if s, ok := image.Symbols().At(address); ok {
		return s.Address == address && !s.Data
	}
	start, _, ok := image.Extent(address)
	return ok && start == address
}
