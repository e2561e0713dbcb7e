package names

import "strings"

// closing returns the index just past the bracket or quote that closes the one at text[open], or 0 if none does.
func closing(text string, open int) int {
	opener, depth := text[open], 0
	if opener == '<' {
		return closingAngle(text, open)
	}
	if opener == '`' {
		return closingQuote(text, open)
	}
	closer := ")]}"[strings.IndexByte("([{", opener)]
	for i := open; i < len(text); i++ {
		switch text[i] {
		case opener:
			depth++
		case closer:
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// closingAngle passes over the angle brackets that are operators: those in parentheses, in an arrow, or in an operator's name.
func closingAngle(text string, open int) int {
	depth := 0
	for i := open; i < len(text); i++ {
		switch text[i] {
		case '(', '{':
			if i = closing(text, i) - 1; i < 0 {
				return 0
			}
		case 'o':
			if strings.HasPrefix(text[i:], "operator") && !isWordByte(text[i-1]) {
				i += len("operator") + len(operatorSymbol(text[i+len("operator"):])) - 1
			}
		case '<':
			depth++
		case '>':
			if text[i-1] == '-' {
				continue
			}
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// closingQuote reads MSVC's quotes, which nest. An inner one may open with an apostrophe, after a space.
func closingQuote(text string, open int) int {
	depth := 0
	for i := open; i < len(text); i++ {
		if text[i] == '`' || text[i] == '\'' && text[i-1] == ' ' {
			depth++
		} else if text[i] == '\'' {
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// operatorSymbols has each before those that start it.
const operatorSymbols = "() [] <=> <<= >>= ->* << >> <= >= == != && || ++ -- += -= *= /= %= &= |= ^= -> < > = ! + - * / % & | ^ ~ ,"

// operatorSymbol returns the symbol that text, which follows the word operator, starts with.
func operatorSymbol(text string) string {
	// MSVC puts no space before template arguments, so operator<<int> is a less-than.
	if len(text) > 2 && text[:2] == "<<" && isWordByte(text[2]) {
		return "<"
	}
	for symbol := range strings.SplitSeq(operatorSymbols, " ") {
		if strings.HasPrefix(text, symbol) {
			return symbol
		}
	}
	return ""
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// cutOutside is strings.Cut, for a separator that is in no brackets.
func cutOutside(text, separator string) (before, after string, found bool) {
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], separator) {
			return text[:i], text[i+len(separator):], true
		}
		if strings.IndexByte("<([{", text[i]) >= 0 {
			if i = closing(text, i) - 1; i < 0 {
				break
			}
		}
	}
	return text, "", false
}
