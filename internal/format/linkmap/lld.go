package linkmap

import (
	"slices"
	"strings"
)

// lld reads the MAP files of ld.lld, and those of lld-link's /lldmap. How far a name is indented says what it is.
//
//	 VMA      LMA     Size Align Out     In      Symbol
//	1670     1670      122    16 .text
//	1670     1670       22    16         main.o:(.text)
//	1670     1670       22     1                 parse
type lld struct {
	// columns counts the numbers before the name. The size is the last but one.
	columns       int
	loaded        bool
	output, input Section
}

// lldIndent is the width of the columns Out and In.
const lldIndent = 8

func (l *lld) read(line string, into *listing) {
	if l.columns == 0 {
		l.columns = max(slices.Index(strings.Fields(line), "Out"), 3)
		return
	}
	var address, size uint64
	for column := range l.columns {
		var field string
		field, line = cutField(line)
		n, ok := parseHex(field)
		switch {
		case !ok:
			return
		case column == 0:
			address = n
		case column == l.columns-2:
			size = n
		}
	}
	name := strings.TrimLeft(line, " \t")
	switch indent := len(line) - len(name); {
	case name == "" || strings.Contains(name, " = "):
	case strings.HasSuffix(name, ")") && strings.Contains(name, ":(") && indent < 2*lldIndent:
		l.readInput(name, Section{Address: address, Size: size}, into)
	case indent < lldIndent:
		l.readOutput(Section{Name: name, Address: address, Size: size, Data: isData(name)}, into)
	case name[0] == '$' || strings.HasPrefix(name, ".L"):
		// These mark ARM code, Thumb code and data, or are the compiler's labels.
		into.thumb = into.thumb || name == "$t" || strings.HasPrefix(name, "$t.")
	case indent >= 2*lldIndent && l.loaded && address-l.input.Address < l.input.Size:
		into.symbols = append(into.symbols, Stretch{Name: name, Address: address, Size: size, Data: l.input.Data})
	}
}

func (l *lld) readOutput(output Section, into *listing) {
	const firstRVA = 0x1000
	if l.output.Name == "" {
		into.Windows = l.columns == 3 && output.Name == ".text" && output.Address == firstRVA
	}
	l.output, l.input = output, Section{}
	if l.loaded = into.isLoaded(output); l.loaded && output.Size > 0 {
		into.Sections = append(into.Sections, output)
	}
}

func (l *lld) readInput(name string, input Section, into *listing) {
	at := strings.LastIndex(name, ":(")
	input.object, input.Name = name[:at], name[at+2:len(name)-1]
	input.Data = isData(input.Name) || l.output.Data && !strings.HasPrefix(l.output.Name, ".data")
	if l.input = input; l.loaded {
		into.inputs = append(into.inputs, input)
	}
}
