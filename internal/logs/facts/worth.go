package facts

import (
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// shortestBare is the fewest digits of an address without 0x, unless a register labels it.
const shortestBare = 8

// steps says what each byte adds to a run of hex digits: one, nothing and an end to it, or enough to stop the scan.
var steps = func() (table [256]struct{ keep, add uint8 }) {
	for c := range table {
		if IsHex(byte(c)) {
			table[c].keep, table[c].add = 0xff, 1
		} else if strings.IndexByte("xX+kK", byte(c)) >= 0 {
			table[c].add = shortestBare
		}
	}
	return table
}()

// Worth reports, several times faster than Read, whether a line may start a trace. It passes
// over the pointers and IDs that stand in prose or after a key, as many logs have on every line.
func Worth(line string) bool {
	var run uint8
	for at := 0; at < len(line); at++ {
		step := steps[line[at]]
		if run = run&step.keep + step.add; run < shortestBare {
			continue
		}
		run = 0
		switch line[at] | 0x20 {
		case '+':
			if rest := strings.TrimPrefix(line[at+1:], " "); rest != "" && IsDigit(rest[0]) && hasSubject(line[:at]) {
				return true
			}
			if strings.HasPrefix(line[wordEnd(line, at+1):], "]") && strings.Contains(line[:at], " in ") {
				return true // the mapping in a kernel's report
			}
		case 'k':
			if at >= 2 && line[at-1]|0x20 == 'c' && line[at-2]|0x20 == 'a' && Announces(line[max(at-8, 0):min(at+8, len(line))]) {
				return true
			}
		case 'x':
			if at > 0 && line[at-1] == '0' {
				end := wordEnd(line, at)
				if !isPlain(line, at-1, end) {
					return true
				}
				at = end - 1
			}
		default:
			end := wordEnd(line, at)
			if !isPlain(line, at+1-shortestBare, end) {
				return true
			}
			at = end - 1
		}
	}
	return false
}

// Announces reports whether a text says that a stack trace follows.
func Announces(text string) bool {
	return ContainsAny(strings.ToLower(text), "backtrace", "back trace", "stacktrace", "stack trace", "stack_trace", "call stack", "callstack", "traceback", "call trace", "stack:")
}

// isPlain reports whether nothing about a number suggests code.
func isPlain(line string, start, end int) bool {
	before, after := line[:start], line[end:]
	if before != "" && IsWord(before[len(before)-1]) {
		return !strings.ContainsAny(before, "\\\x1b#") // The letter may end an escape.
	}
	label := labelOf(before)
	switch {
	case isCodeRegister(label.Role), label.Role == cpus.PerhapsProgramCounter && tellsOfFault(line), namesCode(before, label), startsList(after):
		return false
	case strings.Contains(before, "#") || label.Separator != '=' && suggestsCode(after):
		return false
	case label.Separator == '=' || label.Word != "" && strings.HasSuffix(before, `"`):
		return (label.Separator != ':' || !strings.Contains(before, "[{")) && label.Word != "base"
	case line[start+1]|0x20 != 'x':
		startsLine := end-start <= 16 && !hasLetters(before) && (line[start] == '0' || hasLetters(line[start:end]))
		return !startsLine && !strings.HasSuffix(before, "build-id ")
	case strings.HasSuffix(before, " ["):
		_, word := Trailing(before[:len(before)-2], func(c byte) bool { return c != ' ' && c != ']' })
		return len(after) > 2 && after[:2] == "] " && (IsWord(after[2]) || after[2] == '[') && !strings.ContainsAny(word, "/.)\x1b") && hasLetters(before)
	case strings.HasSuffix(before, "["):
		return false
	}
	return label.Word != "" && hasLetters(before[:label.start]) && label.Word != "base" && !strings.HasSuffix(before, " loaded at ")
}

func hasLetters(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < 0x80 && isLetter(byte(r)) })
}

func startsList(after string) bool {
	joint, rest := Leading(after, func(c byte) bool { return !IsWord(c) })
	digits, _ := Leading(rest, IsHex)
	return (len(digits) >= shortestBare || strings.HasPrefix(rest, "0x") || strings.HasPrefix(rest, "0X")) && isJoint(joint)
}

func suggestsCode(after string) bool {
	after, _, _ = strings.Cut(after, `"`)
	return strings.ContainsAny(after, "/\\!?<(:.") && ContainsAny(after, " /", "./", `\`, "!", "??", "::", "()", ".so", ".dll", ".exe", "nknown", " <")
}
