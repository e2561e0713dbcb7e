package linkmap

import (
	"regexp"
	"strconv"
	"strings"
)

// keil reads the MAP files of armlink, the linker of Keil MDK and Arm Compiler. Older ones have no load address.
//
//	parse                         0x08000189   Thumb Code    36  main.o(i.parse)
//	0x08000188   0x08000188   0x00000024   Code   RO     12    i.parse             main.o
type keil struct{ symbol, input *regexp.Regexp }

func newKeil() *keil {
	return &keil{
		regexp.MustCompile(`^\s*(\S.*?)\s+(0x[[:xdigit:]]+)\s+(?:\d+\s+)?((?:Thumb |ARM )?Code|Data)\s+(\d+)\s+(\S.*)$`),
		regexp.MustCompile(`^\s*(0x[[:xdigit:]]+)\s+(?:\S+\s+)?(0x[[:xdigit:]]+)\s+(Code|Ven|Data|Zero)\s+[A-Z]{2}\s+\d+\s+(?:\*\s+)?(\S+)\s+(\S.*)$`),
	}
}

func (k *keil) read(line string, into *listing) {
	into.thumb = true
	if !strings.Contains(line, "0x") {
		return
	}
	if m := k.input.FindStringSubmatch(line); m != nil {
		address, _ := parseHex(m[1])
		size, _ := parseHex(m[2])
		into.inputs = append(into.inputs, Section{Name: m[4], Address: address, Size: size, Data: m[3] == "Data" || m[3] == "Zero", object: m[5]})
	} else if m := k.symbol.FindStringSubmatch(line); m != nil {
		address, _ := parseHex(m[2])
		size, _ := strconv.ParseUint(m[4], 10, 64)
		object := m[5]
		if section := strings.LastIndexByte(object, '('); section > 0 {
			object = object[:section]
		}
		into.symbols = append(into.symbols, Stretch{Name: m[1], Address: address, Size: size, Data: m[3] == "Data", Object: object})
	}
}
