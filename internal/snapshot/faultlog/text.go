package faultlog

import (
	"strconv"
	"strings"
)

// All text here is in lower case.

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || 'a' <= c && c <= 'f' }
func isWord(c byte) bool  { return isDigit(c) || 'a' <= c && c <= 'z' || c == '_' || c >= 0x80 }

func hexRun(text string) (n int) {
	for n < len(text) && isHex(text[n]) {
		n++
	}
	return n
}

// nextWord splits a text around its first word.
func nextWord(text string) (before, word, after string) {
	start := 0
	for start < len(text) && !isWord(text[start]) {
		start++
	}
	end := start
	for end < len(text) && isWord(text[end]) {
		end++
	}
	return text[:start], text[start:end], text[end:]
}

// number is one in hex, as it was written.
type number struct {
	value    uint64
	digits   int
	prefixed bool
	// padded means that it starts with a zero that it does not need.
	padded bool
}

func parseNumber(word string) (number, bool) {
	digits, prefixed := strings.CutPrefix(word, "0x")
	if digits == "" || len(digits) > 16 || hexRun(digits) < len(digits) {
		return number{}, false
	}
	value, _ := strconv.ParseUint(digits, 16, 64)
	return number{value, len(digits), prefixed, len(digits) > 1 && digits[0] == '0'}, true
}

// leadOf returns the words of a line that have no digit, each followed by a space.
func leadOf(text string) string {
	var lead strings.Builder
	for _, word, rest := nextWord(text); word != ""; _, word, rest = nextWord(rest) {
		if !strings.ContainsAny(word, "0123456789") && hexRun(word) < len(word) && word != placeholder {
			lead.WriteString(word + " ")
		}
	}
	return lead.String()
}
