package logs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

// functionsNamed returns the functions that a log may mean by a name, mangled or not.
func (b *binary) functionsNamed(name string) []symbol.Symbol {
	if name == "" {
		return nil
	}
	found, ok := b.functions[name]
	if ok {
		return found
	}
	isData := func(s symbol.Symbol) bool { return s.Data }
	plain, _, _ := strings.Cut(name, "@@")
	if found = slices.DeleteFunc(slices.Clone(b.Symbols().Named(plain)), isData); len(found) == 0 {
		found = b.overloads(name)
	}
	if len(b.functions) >= maxRemembered {
		clear(b.functions)
	}
	b.functions[name] = found
	return found
}

// overloads returns the functions with a demangled name, or with just its scopes and identifier if it has no parameters.
func (b *binary) overloads(name string) []symbol.Symbol {
	if b.byBareName == nil {
		b.byBareName = map[string][]symbol.Symbol{}
		for s := range b.Symbols().All() {
			if demangled := symbol.Demangle(s.Name); !s.Data && demangled != s.Name {
				b.byBareName[bareName(demangled)] = append(b.byBareName[bareName(demangled)], s)
			}
		}
	}
	// A part such as f.cold has offsets of its own.
	all := slices.DeleteFunc(slices.Clone(b.byBareName[bareName(name)]), func(s symbol.Symbol) bool {
		return strings.Contains(s.Name, ".cold") != strings.Contains(name, ".cold")
	})
	squeezed := func(text string) string { return strings.ReplaceAll(text, " ", "") }
	same := slices.DeleteFunc(slices.Clone(all), func(s symbol.Symbol) bool {
		return !strings.HasSuffix(squeezed(symbol.Demangle(s.Name)), squeezed(name))
	})
	if len(same) > 0 {
		return same
	}
	return all
}

// bareName is names.Bare, without the hash of a Rust function.
func bareName(name string) string {
	const hashSize = len("::h0123456789abcdef")
	if cut := len(name) - hashSize; cut > 0 && strings.HasPrefix(name[cut:], "::h") && strings.Trim(name[cut+3:], "0123456789abcdef") == "" {
		name = name[:cut]
	}
	return names.Bare(name)
}

// placeByName finds the function that a mention counts from. Its address, its size and the call before it tell namesakes apart.
func placeByName(m *mention, image *binary) (uint64, error) {
	var places []uint64
	problem := fmt.Errorf("%s is not where line %d has it", m.Name, m.line)
	for _, function := range image.functionsNamed(m.Name) {
		at := function.Address + m.FromName.Value
		// The loader counts from a Thumb function's odd address.
		if function.Mode != 0 && (at%2 != 0 || m.Address.Known && (m.Address.Value-at)%module.PageSize == 1) {
			at++
		}
		_, follows := image.CallSite(at)
		switch {
		case m.Size.Known && image.hasSize(function, m.Size.Value) == never:
			problem = fmt.Errorf("%s has 0x%x bytes on line %d, and 0x%x in it", m.Name, m.Size.Value, m.line, function.Size)
		case m.Address.Known && !image.isUnlinked() && (m.Address.Value-at)%module.PageSize != 0:
			if image.Arch.HasModes() && (m.Address.Value-at)%module.PageSize == module.PageSize-1 {
				places = append(places, at-1)
			}
		// Where a module has no other names, producers count from its nearest export.
		case m.FromName.Value > function.Size && !m.Address.Known && !m.Size.Known && (function.Local || m.Module == "" || !follows):
			problem = fmt.Errorf("%s is shorter than line %d has it", m.Name, m.line)
		case !slices.Contains(places, at):
			places = append(places, at)
		}
	}
	if len(places) > 1 && m.role != exact && image.ShowsCalls() {
		places = slices.DeleteFunc(places, func(at uint64) bool { _, follows := image.CallSite(at); return !follows })
		problem = errAmbiguous
	}
	switch len(places) {
	case 0:
		return 0, problem
	case 1:
		return places[0], nil
	}
	return 0, errAmbiguous
}

// hasSize compares a function's size with a log's. Linux gives the distance to the next symbol.
func (b *binary) hasSize(function symbol.Symbol, size uint64) answer {
	if size == function.Size {
		return surely
	}
	if b.starts == nil {
		for s := range b.Symbols().All() {
			b.starts = append(b.starts, s.Address)
		}
		slices.Sort(b.starts)
	}
	next, _ := slices.BinarySearch(b.starts, function.Address+1)
	isLastOfSection := slices.ContainsFunc(b.Sections, func(s module.Section) bool {
		return s.Loaded && s.Holds(function.Address) && (next == len(b.starts) || !s.Holds(b.starts[next]))
	})
	switch {
	case next < len(b.starts) && b.starts[next]-function.Address == size:
		return surely
	case isLastOfSection && size > function.Size && (b.isUnlinked() || b.SectionNamed(".init.text") != nil):
		return perhaps // What follows is up to the kernel's loader.
	}
	return never
}

// weighNames compares the functions that the log names with those that the image has there.
func weighNames(mentions []*mention, found *evidence) error {
	var misnamed error
	var strange []string
	balance := 0
	for _, m := range mentions {
		if m.Name == "" {
			continue
		}
		switch function, agrees := hasName(m); {
		case agrees == surely && !m.Address.Known && !m.Offset.Known:
			// It was placed by its name, which shows only that there is such a function.
			if found.bits += proofBits; m.Size.Known && m.image.hasSize(function, m.Size.Value) == surely {
				found.prove(proofBits)
			}
		case agrees == surely:
			found.prove(m.image.rarity(function.Size))
			balance++
		case agrees == never && m.FromName.Known:
			return misfit{m.line, m.at, fmt.Sprintf("is not %s%+#x", m.Name, int64(m.FromName.Value))}
		case agrees == never:
			balance, misnamed = balance-1, misfit{m.line, m.at, "is not in " + m.Name}
		case function.Name != "" && !slices.Contains(strange, m.Name) && len(strange) < maxAnchors:
			strange = append(strange, m.Name)
			found.bits -= strangeNameBits
		}
	}
	// The linker may have folded two functions into one, so a name that agrees outweighs one that does not.
	if balance < 0 {
		return misnamed
	}
	return nil
}

// hasName says whether a placed mention is in the function that it names, and returns the function that it is in or counts from.
func hasName(m *mention) (symbol.Symbol, answer) {
	namesakes := m.image.Symbols().Named(m.Name)
	if m.FromName.Known {
		namesakes = m.image.functionsNamed(m.Name)
	}
	slack := uint64(4) // for a Thumb bit, or a step back
	if m.image.isUnaligned() {
		slack = 0
	}
	startsRight := func(function symbol.Symbol) bool { return m.at-m.FromName.Value-function.Address+slack <= 2*slack }
	for _, function := range namesakes {
		if m.FromName.Known && startsRight(function) || !m.FromName.Known && m.at-function.Address <= function.Size {
			return function, surely
		}
	}
	here, bounded := m.image.Symbols().At(m.inside())
	word := lastIdentifier(m.Name)
	isIt := func(call symbol.Frame) bool {
		return call.Linkage == m.Name || strings.HasPrefix(call.Linkage, m.Name+".") ||
			word != "" && (strings.Contains(call.Linkage, fmt.Sprint(len(word), word)) || word == lastIdentifier(call.Linkage) || word == lastIdentifier(call.Function))
	}
	if (bounded && isIt(symbol.Frame{Linkage: here.Name}) || slices.ContainsFunc(m.image.Symbols().Lookup(m.inside(), nil), isIt)) && (!m.FromName.Known || !bounded || startsRight(here)) {
		return here, surely
	}
	namesakes = m.image.functionsNamed(m.Name)
	switch {
	case word == "":
		return symbol.Symbol{}, perhaps
	case m.FromName.Known && (bounded || len(namesakes) > 0):
		return here, never
	case len(namesakes) == 0:
		return here, perhaps
	case m.standing < sure && bounded && here.Local && !namesakes[0].Local && namesakes[0].Address < here.Address:
		return here, perhaps // It may be the nearest export.
	}
	return here, never
}

// lastIdentifier returns the word that a demangled name shares with its linkage name, or "".
func lastIdentifier(name string) string {
	name, _, _ = strings.Cut(strings.ReplaceAll(name, "(anonymous namespace)", ""), "(")
	name, _, _ = strings.Cut(name, "<")
	if _, word := facts.Trailing(name, facts.IsWord); word != "operator" && !strings.HasPrefix(name, "std::") && !strings.Contains(name, "operator ") {
		return word
	}
	return ""
}
