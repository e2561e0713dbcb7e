package snapshot

import (
	"slices"
	"strconv"
	"strings"
)

// ParseMaps reads the text of /proc/PID/maps.
func ParseMaps(text string) []Region {
	var regions []Region
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
		if len(fields) < 5 || len(fields[1]) < 3 {
			continue
		}
		start, end, _ := strings.Cut(fields[0], "-")
		access := fields[1]
		region := Region{
			Start: hex(start), End: hex(end), Offset: hex(fields[2]),
			Readable: access[0] == 'r', Writable: access[1] == 'w', Executable: access[2] == 'x',
		}
		if len(fields) == 6 {
			path := strings.ReplaceAll(strings.TrimLeft(fields[5], " "), `\012`, "\n")
			region.Path, region.Deleted = strings.CutSuffix(path, " (deleted)")
		}
		// The list is not one atomic read: a running process may show an entry twice.
		for len(regions) > 0 && regions[len(regions)-1].End > region.Start {
			regions = regions[:len(regions)-1]
		}
		regions = append(regions, region)
	}
	return slices.Clip(regions)
}

func hex(text string) uint64 {
	n, _ := strconv.ParseUint(text, 16, 64)
	return n
}
