package logs

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// scanner reads a line from left to right. Its failure sticks, so that a shape
// reads like its description. Regular expressions are too slow for logs that
// have an address on every line.
type scanner struct {
	rest   string
	failed bool
}

// after returns a scanner past the first occurrence of a text.
func after(line, text string) scanner {
	_, rest, found := strings.Cut(line, text)
	return scanner{rest, !found}
}

func (s *scanner) ok() bool { return !s.failed }

// skip passes a text if it comes next.
func (s *scanner) skip(text string) (found bool) {
	if s.ok() {
		s.rest, found = strings.CutPrefix(s.rest, text)
	}
	return found
}

func (s *scanner) expect(text string) { s.failed = !s.skip(text) }

// skipSpaces passes any spaces and tabs.
func (s *scanner) skipSpaces() { s.take(isSpace) }

// spaces passes at least one.
func (s *scanner) spaces() { s.failed = s.take(isSpace) == "" }

func (s *scanner) take(wanted func(byte) bool) string {
	n := 0
	for s.ok() && n < len(s.rest) && wanted(s.rest[n]) {
		n++
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) decimal() int { return int(s.number(s.take(isDigit), 10, 31)) }

// bareHex reads a number with no 0x.
func (s *scanner) bareHex() uint64 { return s.number(s.take(isHex), 16, 64) }

// hex reads a number that starts with 0x.
func (s *scanner) hex() uint64 {
	s.expect("0x")
	return s.bareHex()
}

// anyHex reads a number with or without 0x.
func (s *scanner) anyHex() uint64 {
	s.skip("0x")
	return s.bareHex()
}

func (s *scanner) number(digits string, base, bits int) uint64 {
	if s.failed = digits == ""; s.failed {
		return 0
	}
	n, err := strconv.ParseUint(digits, base, bits)
	s.failed = err != nil
	return n
}

// id reads a build ID, or returns nil.
func (s scanner) id() []byte {
	id, err := hex.DecodeString(s.take(isHex))
	if err != nil || len(id) == 0 {
		return nil
	}
	return id
}

// text returns the rest of the line, up to the end of any quoted string that it is in.
func (s *scanner) text() string {
	text, _, _ := strings.Cut(s.rest, `"`)
	return strings.TrimSpace(text)
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isWord(c byte) bool  { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }

// trailing splits text before its last run of wanted bytes.
func trailing(text string, wanted func(byte) bool) (before, run string) {
	n := len(text)
	for n > 0 && wanted(text[n-1]) {
		n--
	}
	return text[:n], text[n:]
}

// lastWord splits text before what may be a file's name at its end.
func lastWord(text string) (before, word string) {
	return trailing(text, func(c byte) bool { return c > ' ' && !strings.ContainsRune("\"'`<>[](){}|=,;", rune(c)) })
}

// numberAtEnd returns the decimal number that ends text, or unnumbered.
func numberAtEnd(text string) int {
	_, digits := trailing(text, isDigit)
	s := scanner{rest: digits}
	if number := s.decimal(); s.ok() {
		return number
	}
	return unnumbered
}

// cutLast is strings.Cut at the last occurrence.
func cutLast(text, separator string) (before, rest string, found bool) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+len(separator):], true
}
