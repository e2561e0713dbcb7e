package linkmap

import (
	"regexp"
	"strings"
)

// iar reads the MAP files of IAR's ILINK. A long name has its line to itself, and newer ones give an alignment.
//
//	.text      ro code   0x800'00ac    0x20  main.o [1]
//	parse                0x800'00ad    0x20  Code  Gb  main.o [1]
type iar struct {
	input, entry *regexp.Regexp
	previous     string
	otherCPU     bool
}

func newIAR() *iar {
	const number = `(0x[[:xdigit:]']+)`
	return &iar{
		input: regexp.MustCompile(`^\s*(.*?)\s+(r[ow] code|const|inited|zero|uninit)\s+` + number + `\s+(?:\d+\s+)?` + number + `\s+(\S.*?)(?: \[\d+\])?$`),
		entry: regexp.MustCompile(`^\s*?(.*?)\s+` + number + `\s+(?:` + number + `\s+)?(Code|Data)\s+(?:Gb|Lc|Wk)\s+(\S.*?)(?: \[\d+\])?$`),
	}
}

func (r *iar) read(line string, into *listing) {
	previous := r.previous
	r.previous = strings.TrimSpace(line)
	if _, version, ok := strings.Cut(line, "IAR ELF Linker"); ok {
		r.otherCPU = strings.Contains(version, " for ") && !strings.Contains(strings.ToUpper(version), " FOR ARM")
	}
	into.thumb = !r.otherCPU
	if !strings.Contains(line, "0x") {
		return
	}
	if m := r.entry.FindStringSubmatch(line); m != nil {
		s := Stretch{Name: strings.TrimSpace(m[1]), Data: m[4] == "Data", Object: m[5]}
		if s.Name == "" {
			s.Name = previous
		}
		s.Address, _ = parseHex(m[2])
		s.Size, _ = parseHex(m[3])
		into.symbols = append(into.symbols, s)
	} else if m := r.input.FindStringSubmatch(line); m != nil && !strings.HasPrefix(m[5], "<") {
		// Code that is copied to RAM is "inited", like data.
		input := Section{Name: m[1], Data: !strings.HasSuffix(m[2], "code") && !strings.HasPrefix(m[1], ".text"), object: m[5]}
		input.Address, _ = parseHex(m[3])
		input.Size, _ = parseHex(m[4])
		into.inputs = append(into.inputs, input)
	}
}
