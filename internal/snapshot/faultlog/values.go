package faultlog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// value is a labelled number, and how it was written.
type value struct {
	cpu.Labelled
	written number
	// inProse means that words stood between the two.
	inProse bool
}

func (v value) isPhrase() bool { return v.written.digits == 0 }

// readValues finds each label that has a number after it. If none has, and there are several, they are columns.
func readValues(arch *cpu.Arch, text string) (values []value, columns []string) {
	previous := ""
	for _, word, rest := nextWord(text); word != ""; _, word, rest = nextWord(rest) {
		name := nameOf(arch.Firmware, previous, word)
		if previous = word; name == "" {
			continue
		}
		v, after, ok := readValue(name, rest, 2*arch.PointerSize)
		if !ok {
			columns = append(columns, name)
			continue
		}
		values, rest = appendRun(append(values, v), arch, after)
	}
	const fewestColumns = 3
	if len(values) > 0 || len(columns) < fewestColumns {
		return values, nil
	}
	return nil, columns
}

// nameOf knows a label of two words, and one with a prefix, as in "stacked_pc" and "scb_cfsr_bfsr".
func nameOf(firmware *cpu.Firmware, previous, word string) string {
	if isDigit(word[0]) {
		return ""
	}
	if name := firmware.Label(previous + " " + word); name != "" {
		return name
	}
	for found := true; found; _, word, found = strings.Cut(word, "_") {
		if name := firmware.Label(word); name != "" {
			return name
		}
	}
	return ""
}

// readValue reads what follows a label: "= 0x1a4", "/a1: 1a4", "[r15] = 1a4", "address: 0x1a4" or just "000001a4".
func readValue(name, text string, width int) (v value, rest string, ok bool) {
	text, v.inProse = pastAliases(text)
	between, word, rest := nextWord(text)
	if word == "0x" { // as "0x%8x" prints
		_, word, rest = nextWord(rest)
		word = "0x" + word
	}
	n, ok := parseNumber(word)
	assigns, isWhole := strings.ContainsAny(between, ":="), n.digits >= width
	if !ok || n.digits > max(width, 8) || strings.Trim(between, " \t:=([<>|\"'*") != "" || !assigns && !isWhole && (!n.prefixed || strings.Contains(between, "[")) {
		return v, "", false
	}
	// A label may look like a number, and an address may head a row.
	if next, following, _ := nextWord(rest); strings.ContainsAny(next[:min(len(next), 1)], ":=") && (!isWhole && !n.prefixed || hexRun(following) > 0) {
		return v, "", false
	}
	if strings.HasSuffix(name, "cause") && !n.prefixed && strings.HasPrefix(rest, ",") && n.digits <= 2 {
		n.value, _ = strconv.ParseUint(word, 10, 64) // Zephyr's is in decimal.
	}
	v.Labelled, v.written = cpu.Labelled{Name: name, Value: n.value}, n
	return v, rest, true
}

// pastAliases skips a register's other names, and the words that only join it to its value.
func pastAliases(text string) (rest string, inProse bool) {
	for {
		between, word, after := nextWord(text)
		trimmed := strings.TrimLeft(text, " \t")
		closer := strings.IndexAny(trimmed, ")]")
		switch {
		case word == "":
			return text, inProse
		case (between == "/" || between == "-" || between == "..") && !isDigit(word[0]):
			text = after
		case strings.TrimSpace(between) == "" && slices.Contains([]string{"address", "addr", "is", "was", "at", "register", "reg", "value"}, word):
			text, inProse = after, true
		case closer == 0:
			text = trimmed[1:]
		case closer > 0 && (trimmed[0] == '(' || trimmed[0] == '[') && (!isDigit(word[0]) || trimmed[0] == '(' && strings.HasPrefix(strings.TrimSpace(trimmed[closer+1:]), "=")):
			text = trimmed[closer+1:]
		default:
			return text, inProse
		}
	}
}

// appendRun adds the registers that follow the last in turn, with no labels of their own, as in NuttX's "R8: w w w w".
func appendRun(values []value, arch *cpu.Arch, text string) (_ []value, rest string) {
	const shortestRun = 3
	first := values[len(values)-1]
	register := slices.Index(arch.RegisterNames, first.Name)
	var run []value
	for rest = text; register >= 0 && register+len(run) < int(arch.PC); {
		between, word, after := nextWord(rest)
		n, ok := parseNumber(word)
		if !ok || n.digits != 2*arch.PointerSize || strings.Trim(between, " \t,") != "" {
			break
		}
		run, rest = append(run, value{Labelled: cpu.Labelled{Name: arch.RegisterNames[register+len(run)+1], Value: n.value}, written: n}), after
	}
	// A run comes in fours. Any other has lost a word, and it may be any.
	if len(run) < shortestRun || (len(run)+1)%4 != 0 {
		return values, text
	}
	return append(values, run...), rest
}

// underColumns pairs the numbers that end a line with the labels on the line before.
func underColumns(columns []string, text string) (values []value) {
	fields := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t|,", c) })
	if len(columns) == 0 || len(fields) < len(columns) {
		return nil
	}
	extra := len(fields) - len(columns)
	for i, field := range fields {
		n, ok := parseNumber(field)
		switch {
		case i < extra && (!ok || i < extra-1):
		case i < extra || !ok:
			return nil
		default:
			values = append(values, value{Labelled: cpu.Labelled{Name: columns[i-extra], Value: n.value}, written: n})
		}
	}
	return values
}

// dropGarbled leaves out the numbers that have lost or gained a digit, where the others show how many there should be.
func dropGarbled(values []value, arch *cpu.Arch) []value {
	width := 2 * arch.PointerSize
	isGeneral := func(v value) bool { return slices.Contains(arch.RegisterNames, v.Name) }
	whole, others, padded := 0, 0, false
	for _, v := range values {
		if isGeneral(v) && v.written.digits == width {
			whole, padded = whole+1, padded || v.written.padded
		} else if isGeneral(v) {
			others++
		}
	}
	isFixed := padded && whole >= 3*others
	return slices.DeleteFunc(values, func(v value) bool {
		n := v.written
		switch {
		case v.isPhrase() || n.digits == width:
			return false
		case isGeneral(v) && !v.inProse:
			return isFixed
		}
		// A status may be a byte or two, or have no padding at all.
		return n.padded && n.digits != 2 && n.digits != 4 && n.digits != 8 || isFixed && n.prefixed && !v.inProse && n.digits > 4 && n.digits != 8
	})
}
