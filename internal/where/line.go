package where

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

func findLine(image *module.Image, file string, line int) ([]Place, error) {
	table, wanted := image.Symbols(), cleanPath(file)
	matches := func(path string) bool {
		if names.Base(path) != names.Base(wanted) {
			return false
		}
		// Either may be the longer: a distribution records paths from the top of the source tree.
		path = cleanPath(path)
		return strings.HasSuffix("/"+path, "/"+wanted) || path == wanted || strings.HasSuffix(wanted, "/"+path)
	}
	code := table.CodeOfLines(matches, line)
	if len(code) == 0 {
		if len(table.CodeOfLines(matches, 1)) > 0 {
			return nil, fmt.Errorf("%s has no code from line %d of %s or after it", image.Path, line, file)
		}
		return nil, fmt.Errorf("%s has no code from a file named %s%s", image.Path, file, advice(image))
	}
	return placesOfLine(table, nearestLines(code), line), nil
}

func cleanPath(file string) string { return path.Clean(strings.ReplaceAll(file, `\`, "/")) }

// nearestLines keeps the code of each file's first line that has any, in order of address.
func nearestLines(code []symbol.LineCode) []symbol.LineCode {
	nearest := map[string]int{}
	for _, c := range code {
		if line, ok := nearest[cleanPath(c.File)]; !ok || c.Line < line {
			nearest[cleanPath(c.File)] = c.Line
		}
	}
	code = slices.DeleteFunc(code, func(c symbol.LineCode) bool { return c.Line != nearest[cleanPath(c.File)] })
	slices.SortFunc(code, func(a, b symbol.LineCode) int { return cmp.Or(cmp.Compare(a.Low, b.Low), cmp.Compare(b.High, a.High)) })
	return code
}

// placesOfLine makes a place of each copy of a line: of each function that has it, and each call that it was inlined through.
func placesOfLine(table *symbol.Table, code []symbol.LineCode, asked int) []Place {
	var places []Place
	copies := map[string]int{}
	for _, c := range code {
		chain := table.LookupUnfolded(c.Low, symbol.Caller{})
		at := slices.IndexFunc(chain, func(f symbol.Frame) bool { return f.Line == c.Line && cleanPath(f.File) == cleanPath(c.File) })
		if at < 0 {
			continue
		}
		chain = chain[at:]
		key := fmt.Sprint(chain[0].Function, c.File, chain[1:])
		index, ok := copies[key]
		if !ok {
			index, copies[key] = len(places), len(places)
			places = append(places, Place{Subject: lineSubject(c, asked), Chain: chain})
		}
		places[index].Ranges = extend(places[index].Ranges, c.Range)
	}
	return places
}

func lineSubject(c symbol.LineCode, asked int) string {
	if c.Line != asked {
		return fmt.Sprintf("Line %d of %s has no code; the next that has is line %d", asked, names.Base(c.File), c.Line)
	}
	return fmt.Sprintf("Line %d of %s", c.Line, names.Base(c.File))
}

// extend adds a range that starts no earlier than the last, joining the two if they touch.
func extend(ranges []dwarf.Range, r dwarf.Range) []dwarf.Range {
	if last := len(ranges) - 1; last >= 0 && r.Low <= ranges[last].High {
		ranges[last].High = max(ranges[last].High, r.High)
		return ranges
	}
	return append(ranges, r)
}
