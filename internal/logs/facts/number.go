package facts

import (
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// Number is an address or an offset in a line.
type Number struct {
	// Start and End bound it. An offset starts at its sign, and ends after any size.
	Start, End int
	Value      uint64
	Digits     int
	// IsOffset is set if it follows a sign, as in "parse+0x1d/0x40".
	IsOffset bool
	Size     Maybe
	Label
}

// Label is the word before a number.
type Label struct {
	Word string
	// Separator is the "=" or ":" between them, or zero.
	Separator byte
	Role      cpus.Role
	// start is where the word is in the line.
	start int
}

// readNumbers returns those in a line that may be addresses or offsets.
func readNumbers(line string) []Number {
	var numbers []Number
	for at := 0; at < len(line); at++ {
		if !IsWord(line[at]) {
			continue
		}
		end := wordEnd(line, at)
		if IsHex(line[at]) {
			n, ok := readOffset(line, at, end)
			if !ok {
				n, ok = readAddress(line, at, end)
			}
			if ok {
				numbers, end = append(numbers, n), n.End
			}
		}
		at = end
	}
	return numbers
}

func wordEnd(line string, at int) int {
	for at < len(line) && IsWord(line[at]) {
		at++
	}
	return at
}

// parseHex reads a whole word, with or without 0x.
func parseHex(word string) (value uint64, digits int, ok bool) {
	word = strings.TrimPrefix(word, "0x")
	if _, run := Trailing(word, IsHex); run != word || word == "" || len(word) > 16 {
		return 0, 0, false
	}
	value, err := strconv.ParseUint(word, 16, 64)
	return value, len(word), err == nil
}

func isDecimal(word string) bool {
	before, _ := Trailing(word, IsDigit)
	return word != "" && before == ""
}

func readOffset(line string, start, end int) (Number, bool) {
	before, word := strings.TrimSuffix(line[:start], " "), line[start:end]
	prefixed := strings.HasPrefix(word, "0x")
	// HAProxy counts from main, in either direction.
	negative := prefixed && strings.HasSuffix(line[:start], "main-")
	if !negative && (!strings.HasSuffix(before, "+") || !hasSubject(before[:len(before)-1])) {
		return Number{}, false
	}
	n := Number{Start: len(before) - 1, End: end, IsOffset: true}
	var ok bool
	if n.Value, n.Digits, ok = parseHex(word); !ok || !prefixed && !IsDigit(word[0]) {
		return n, false
	}
	if isDecimal(word) && word[0] != '0' {
		n.Value, _ = strconv.ParseUint(word, 10, 64)
	}
	if negative {
		n.Value = -n.Value
	}
	if strings.HasPrefix(line[end:], "/0x") {
		n.End = wordEnd(line, end+1)
		n.Size.Value, _, n.Size.Known = parseHex(line[end+1 : n.End])
	}
	return n, true
}

// hasSubject reports whether the text before a plus sign ends in something to count from. A time with its zone does not.
func hasSubject(text string) bool {
	text = strings.TrimSuffix(text, " ")
	_, word := Trailing(text, func(c byte) bool { return IsWord(c) || c == '.' || c == '-' })
	if word == "" {
		return text != "" && strings.IndexByte("()>]?:", text[len(text)-1]) >= 0
	}
	return strings.HasPrefix(word, "0x") || strings.ContainsFunc(word, func(r rune) bool { return r > '9' && r != 'T' && r != 'e' && r != 'E' }) || !IsDigit(word[0])
}

func readAddress(line string, start, end int) (Number, bool) {
	word := line[start:end]
	// Windows' debuggers mark the middle of a long address.
	if strings.HasPrefix(line[end:], "`") && wordEnd(line, end+1) == end+9 {
		word, end = word+line[end+1:end+9], end+9
	}
	value, digits, ok := parseHex(word)
	if !ok {
		return Number{}, false
	}
	n := Number{Start: start, End: end, Value: value, Digits: digits, Label: labelOf(line[:start])}
	switch {
	case digits < len(word):
		return n, true
	case strings.HasPrefix(line[end:], "-") || strings.HasPrefix(line[end:], ".") || start > 0 && strings.IndexByte("-./", line[start-1]) >= 0:
		return n, false // part of a UUID, a time or a path
	}
	return n, digits == 8 || digits == 12 || digits == 16 || digits > 4 && (n.Role != cpus.NoRegister || strings.Trim(line[max(start-reach, 0):min(end+reach, len(line))], "0123456789abcdefABCDEF ,\t") == "")
}

// labelOf reads the end of the text before a number: "pc=", "lr : [<", "RIP: 0033:", "(r15/pc): " or "PC is at ".
func labelOf(text string) Label {
	text, _ = Trailing(text, func(c byte) bool { return isSpace(c) || c == '[' || c == '<' || c == '(' || c == '"' || c == '\'' })
	if rest, ok := strings.CutSuffix(text, ":"); ok {
		if before, segment := Trailing(rest, IsHex); len(segment) == 4 && strings.HasSuffix(before, ": ") {
			text = before[:len(before)-1]
		}
	}
	var label Label
	if n := len(text); n > 0 && (text[n-1] == '=' || text[n-1] == ':') {
		label.Separator = text[n-1]
		text, _ = Trailing(text[:n-1], func(c byte) bool { return isSpace(c) || c == '=' || c == '"' || c == '\'' || c == ')' })
	}
	text, word := Trailing(strings.TrimSuffix(text, " is at"), IsWord)
	if word != "" && !IsDigit(word[0]) {
		label.Word, label.Role, label.start = word, cpus.RoleOfRegister(word), len(text)
	}
	return label
}
