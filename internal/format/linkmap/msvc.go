package linkmap

import (
	"strings"
)

// msvc reads the MAP files of Microsoft's linker and lld-link. They list groups
// of input sections, by section number and offset, and then symbols with no size.
//
//	Preferred load address is 0000000140000000
//	0001:00000000 0000002cH .text$mn                CODE
//	0001:00000020       parse                      0000000140001020 f   main.obj
type msvc struct {
	// groups holds those of each section, at their offsets, until a symbol shows where the section is.
	groups map[uint64][]Section
}

func (m *msvc) read(line string, into *listing) {
	into.Windows = true
	if _, rest, ok := strings.Cut(line, "Timestamp is "); ok {
		field, _ := cutField(rest)
		stamp, _ := parseHex(field)
		into.TimeStamp = uint32(stamp)
	} else if _, rest, ok := strings.Cut(line, "Preferred load address is "); ok {
		into.Base, _ = parseHex(rest)
		if into.PointerSize = 8; into.Base>>32 == 0 {
			into.PointerSize = 4
		}
	} else if strings.TrimSpace(line) == "Static symbols" {
		into.complete = true
	}
	place, rest := cutField(line)
	number, within, _ := strings.Cut(place, ":")
	section, isNumber := parseHex(number)
	offset, isOffset := parseHex(within)
	fields := strings.Fields(rest)
	if !isNumber || !isOffset || section == 0 || len(fields) < 3 {
		return
	}
	if size, ok := parseHex(strings.TrimSuffix(fields[0], "H")); ok && (fields[2] == "CODE" || fields[2] == "DATA") {
		if m.groups == nil {
			m.groups = map[uint64][]Section{}
		}
		if fields[1] == ".pdata" {
			into.PointerSize = 8
		}
		m.groups[section] = append(m.groups[section], Section{Name: "group", Address: offset, Size: size, Data: fields[2] != "CODE"})
	} else if address, ok := parseHex(fields[1]); ok {
		// An excerpt has no heading, but the base is a multiple of 64 KiB just below the first section.
		if into.Base == 0 && section == 1 {
			into.Base = (address - offset) &^ 0xffff
		}
		m.readSymbol(fields, address, into)
		for _, group := range m.groups[section] {
			group.Address += address - offset
			into.inputs = append(into.inputs, group)
		}
		delete(m.groups, section)
	}
}

func (m *msvc) readSymbol(fields []string, address uint64, into *listing) {
	name, object := fields[0], fields[2:]
	// The flags mark a function, and an inline one.
	for len(object) > 1 && (object[0] == "f" || object[0] == "i") {
		object = object[1:]
	}
	if !hasAnyPrefix(name, "$", ".") {
		into.symbols = append(into.symbols, Stretch{Name: name, Address: address, Object: strings.Join(object, " ")})
	}
}
