package logs

import (
	"strings"

	"github.com/backtrail/backtrail/internal/module"
)

// readGlibc reads what backtrace_symbols and backtrace_symbols_fd print, in glibc and uClibc:
//
//	./app(parse+0x1d) [0x55d0c4a011bd]
//	./app(+0x11bd)[0x55d0c4a011bd]
//	./app() [0x4011bd]
//	2 ./app [0x8048636]
//	1 [0xb807a400]
//	redis-server *:6379(readQuery+0x4c)[0x55d0c4a011bd]
//
// Programs may demangle the name first, and may print several frames on one line.
func readGlibc(line string, into *block) (found bool) {
	for {
		before, rest, ok := strings.Cut(line, "[0x")
		if !ok {
			return found
		}
		s := scanner{rest: rest}
		address := s.bareHex()
		s.expect("]")
		if line = s.rest; !s.ok() {
			continue
		}
		frame := site{number: unnumbered, address: some(address)}
		if readGlibcPlace(before, &frame) || s.text() == "" {
			into.add(frame)
			found = true
		}
	}
}

// readGlibcPlace reads what stands before the address, and reports whether that surely names a module.
func readGlibcPlace(text string, frame *site) bool {
	trimmed := strings.TrimRight(text, " \t")
	if head, inside, ok := cutParentheses(trimmed); ok && readSymbolOffset(inside, frame) {
		frame.lead, frame.module = lastWord(head)
		// Log lines that end in a call, such as "close() [0x55d0]", have no path.
		frame.weak = inside == "" && !isPath(frame.module)
		return !frame.weak
	}
	lead, word := lastWord(trimmed)
	if isPath(word) || trimmed == text && word != "" && isWord(word[len(word)-1]) {
		frame.lead, frame.module = lead, word
	}
	// Other lines put a pointer in brackets after a path, but few put it right after.
	frame.weak = !isPath(word) || trimmed != text && !strings.HasPrefix(word, "./") && !module.IsLibrary(word)
	return !frame.weak
}

// cutParentheses splits text that ends in parentheses, which may nest, at the one that opens them.
func cutParentheses(text string) (head, inside string, ok bool) {
	depth := 0
	for i := len(text) - 1; i >= 0 && text[len(text)-1] == ')'; i-- {
		switch text[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth == 0 {
				return text[:i], text[i+1 : len(text)-1], true
			}
		}
	}
	return "", "", false
}

// readSymbolOffset reads "parse+0x1d", "+0x11bd" or nothing.
func readSymbolOffset(text string, frame *site) bool {
	name, number, ok := cutLast(text, "+")
	if !ok {
		return text == ""
	}
	s := scanner{rest: strings.TrimSpace(number)}
	offset := s.anyHex()
	if !s.ok() || s.rest != "" {
		return false
	}
	if frame.name = strings.TrimSpace(name); frame.name == "" {
		frame.offset = some(offset)
	} else {
		frame.fromName = some(offset)
	}
	return true
}
