package where

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

func findFunction(image *module.Image, question string) ([]Place, error) {
	if plus := strings.LastIndexByte(question, '+'); plus > 0 {
		if offset, err := strconv.ParseUint(strings.TrimSpace(question[plus+1:]), 0, 64); err == nil {
			return findOffset(image, strings.TrimSpace(question[:plus]), offset)
		}
	}
	table := image.Symbols()
	var places []Place
	for _, instance := range Instances(table, question) {
		place := Place{Ranges: instance.Ranges, Chain: table.LookupUnfolded(instance.Ranges[0].Low, symbol.Caller{})}
		if len(place.Chain) <= instance.Depth {
			continue
		}
		place.Chain = place.Chain[len(place.Chain)-1-instance.Depth:]
		place.Chain[0] = asAsked(place.Chain[0], question)
		place.function, place.Subject = place.Chain[0].Function, place.Chain[0].Function
		if instance.Depth > 0 {
			place.Subject += ", inlined"
		}
		places = append(places, place)
	}
	if len(places) > 0 {
		return places, nil
	}
	if variables := table.Named(question); len(variables) > 0 {
		place, err := findAddress(image, variables[0].Address)
		return []Place{place}, err
	}
	return nil, fmt.Errorf("%s has no function %s%s", image.Path, question, advice(image))
}

// asAsked names a frame whose code several functions share by the one that the question means.
func asAsked(frame symbol.Frame, question string) symbol.Frame {
	if frame.Caveat == nil || isNamed(frame.Function, question) {
		return frame
	}
	for _, other := range frame.Caveat.SameCode {
		if other == symbol.Demangle(question) || isNamed(other, question) {
			frame.Function, frame.Caveat = other, &names.Caveat{FoldedInto: frame.Function}
			break
		}
	}
	return frame
}

func findOffset(image *module.Image, name string, offset uint64) ([]Place, error) {
	var places []Place
	for _, instance := range Instances(image.Symbols(), name) {
		if code := instance.Ranges[0]; instance.Depth == 0 && offset <= code.High-code.Low {
			if place, err := findAddress(image, code.Low+offset); err == nil {
				places = append(places, place)
			}
		}
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("%s has no function %s with as many as %#x bytes%s", image.Path, name, offset, advice(image))
	}
	return places, nil
}

// Instances returns the copies of the functions that a user may mean by a name.
func Instances(table *symbol.Table, name string) []symbol.Instance {
	if symbol.Demangle(name) != name {
		// A mangled name, or a clone's, means that one symbol.
		var found []symbol.Instance
		for _, s := range table.Named(name) {
			found = append(found, symbol.Instance{Ranges: []dwarf.Range{{Low: s.Address, High: s.Address + s.Size}}})
		}
		return found
	}
	return table.Instances(LastWord(name), func(function string) bool {
		return function == name || !strings.HasSuffix(function, symbol.PLTSuffix) && isNamed(function, name)
	})
}

// LastWord returns a part of a name that stands unchanged in the mangled one.
func LastWord(name string) string {
	plain := withoutGroups(withoutGroups(strings.TrimSuffix(name, symbol.PLTSuffix), '<', '>'), '(', ')')
	words := strings.FieldsFunc(strings.TrimSuffix(plain, "const"), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(words) == 0 || strings.Contains(name, "operator") {
		return ""
	}
	return words[len(words)-1]
}

// isNamed reports whether a user who types a name may mean a function. Outer
// scopes, template arguments, parameters and spaces can all be left out.
func isNamed(function, name string) bool {
	function = withoutGroups(strings.ReplaceAll(function, "operator[]", "operator\x00"), '[', ']')
	function = strings.ReplaceAll(function, "operator\x00", "operator[]")
	return hasName(function, name) || hasName(withoutGroups(function, '<', '>'), name)
}

func hasName(function, name string) bool {
	name = strings.ReplaceAll(name, " ", "")
	depth := 0
	for i := range len(function) {
		starts := i == 0 || strings.HasSuffix(function[:i], "::") || strings.ContainsRune(" ./", rune(function[i-1]))
		if depth == 0 && starts && name != "" && function[i] == name[0] {
			if rest, ok := strings.CutPrefix(strings.ReplaceAll(function[i:], " ", ""), name); ok && endsName(rest) {
				return true
			}
		}
		switch function[i] {
		case '(', '<':
			depth++
		case ')', '>':
			depth = max(depth-1, 0)
		}
	}
	return false
}

// endsName reports whether what follows a name is only its arguments and qualifiers.
func endsName(rest string) bool {
	return rest == "" || rest == "const" ||
		(rest[0] == '(' || rest[0] == '<') && !strings.Contains(withoutGroups(withoutGroups(rest, '<', '>'), '(', ')'), "::")
}

// withoutGroups drops whatever stands in a kind of brackets.
func withoutGroups(text string, open, shut byte) string {
	var kept []byte
	depth := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == open:
			depth++
		case c == shut && depth > 0:
			depth--
		case depth == 0:
			kept = append(kept, c)
		}
	}
	if depth > 0 {
		// It was an operator such as <<.
		return text
	}
	return string(kept)
}
