package linkmap

import "strings"

// gnu reads the MAP files of GNU ld and gold. A long name has its line to itself.
//
//	.text           0x0000000000001040      0x122
//	 .text          0x0000000000001040       0x22 main.o
//	                0x0000000000001040                parse
//	 .text.a_long_name
//	                0x0000000000001062        0x4 libfoo.a(foo.o)
type gnu struct {
	// name is that of a section whose numbers are on the next line.
	name     string
	isOutput bool
	// output is the section in hand. It counts only once something is in it, unlike a region of memory.
	output Section
	listed bool
	// input is the input section in hand, if it has a size.
	input Section
	// started is set by the first output section, and loaded by each one whose addresses mean something.
	loaded, started bool
}

func (g *gnu) read(line string, into *listing) {
	if arguments, ok := strings.CutPrefix(line, "OUTPUT("); ok {
		readOutput(strings.TrimSuffix(arguments, ")"), into)
		return
	}
	first, rest := cutField(line)
	name, isOutput := g.name, g.isOutput
	if g.name = ""; !strings.HasPrefix(first, "0x") {
		name, isOutput = first, strings.HasPrefix(line, first)
		if first, rest = cutField(rest); first == "" {
			g.name, g.isOutput = name, isOutput
		}
	}
	address, ok := parseHex(first)
	if !ok || !strings.HasPrefix(first, "0x") {
		return
	}
	second, afterSize := cutField(rest)
	size, sized := parseHex(second)
	switch sized = sized && strings.HasPrefix(second, "0x"); {
	case !sized:
		g.readSymbol(address, strings.TrimSpace(rest), into)
	case isOutput && name != "":
		g.output, g.listed, g.input = Section{Name: name, Address: address, Size: size, Data: isData(name)}, false, Section{}
		g.loaded, g.started = into.isLoaded(g.output), true
		// It may have no inputs: gold lists none for the tables that it makes. At zero, only an input shows that it is loaded.
		if g.loaded && address != 0 && size != 0 {
			into.Sections, g.listed = append(into.Sections, g.output), true
		}
	default:
		g.readInput(Section{Name: name, Address: address, Size: size, object: strings.TrimSpace(afterSize)}, into)
	}
}

func (g *gnu) readInput(input Section, into *listing) {
	// The script's own data has no name, and padding has a star.
	if input.Name == "" || input.Name[0] == '*' || input.object == "" {
		return
	}
	g.input = Section{}
	// The discarded sections come first, at zero.
	if input.Size == 0 || g.started && !g.loaded || !g.started && input.Address == 0 {
		return
	}
	if g.started && !g.listed {
		into.Sections, g.listed = append(into.Sections, g.output), true
	}
	input.Data = isData(input.Name) || g.output.Data && !strings.HasPrefix(g.output.Name, ".data")
	g.input, into.inputs = input, append(into.inputs, input)
}

func (g *gnu) readSymbol(address uint64, name string, into *listing) {
	if strings.HasPrefix(name, "__image_base__ = ") {
		into.Windows, into.Base = true, address
	}
	isScript := strings.Contains(name, " = ") || hasAnyPrefix(name, "(", "ASSERT ", "PROVIDE ", ".")
	if isScript || name == "" || address-g.input.Address >= g.input.Size {
		return
	}
	if strings.HasPrefix(g.input.Name, ".plt") {
		name, _, _ = strings.Cut(name, "@")
		name += "@plt"
	}
	into.symbols = append(into.symbols, Stretch{Name: name, Address: address, Data: g.input.Data})
}

// readOutput reads the likes of "app elf32-littlearm".
func readOutput(arguments string, into *listing) {
	space := strings.LastIndexByte(arguments, ' ')
	target := arguments[space+1:]
	into.Program, into.thumb = arguments[:max(space, 0)], strings.HasSuffix(target, "arm")
	if into.PointerSize = 4; strings.Contains(target, "64") && !strings.HasPrefix(target, "elf32") {
		into.PointerSize = 8
	}
}
