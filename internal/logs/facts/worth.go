package facts

import (
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// shortestBare is the fewest digits of an address without 0x, unless a register labels it.
const shortestBare = 8

// reach is how much text on either side of a number is looked at.
const reach = 256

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
			if strings.HasPrefix(line[wordEnd(line, at+1):], "]") && strings.Contains(line[max(at-reach, 0):at], " in ") {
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
	before, after := line[max(start-reach, 0):start], line[end:min(end+reach, len(line))]
	if before != "" && IsWord(before[len(before)-1]) {
		return !strings.ContainsAny(before, "\\\x1b#") // The letter may end an escape.
	}
	label := labelOf(before)
	switch {
	case isCodeRegister(label.Role), label.Role == cpus.PerhapsProgramCounter && isPC(before, after), namesCode(before, label), startsList(after):
		return false
	case strings.Contains(before, "#") && !isProse(after) && !followsProse(before, label) || label.Separator != '=' && suggestsCode(after):
		return false
	case label.Separator == '=' || label.Word != "" && strings.HasSuffix(before, `"`):
		return (label.Separator != ':' || !strings.Contains(before, "[{")) && label.Word != "base"
	case line[start+1]|0x20 != 'x':
		startsLine := end-start <= 16 && !HasLetters(before) && (line[start] == '0' || HasLetters(line[start:end]))
		return !startsLine && !strings.HasSuffix(before, "build-id ")
	case isProse(after) && HasLetters(before):
		return true
	case strings.HasSuffix(before, " ["):
		_, word := Trailing(before[:len(before)-2], func(c byte) bool { return c != ' ' && c != ']' && c != '}' })
		return len(after) > 2 && after[:2] == "] " && (IsWord(after[2]) || after[2] == '[') && !strings.ContainsAny(word, "/.)\x1b") && HasLetters(before)
	case strings.HasSuffix(before, "["):
		return false
	}
	if previous := strings.TrimRight(before, " ,->"); strings.Contains(previous[strings.LastIndexByte(previous, ' ')+1:], "0x") {
		return true // the second of a pair
	}
	return label.Word != "" && HasLetters(before[:label.start]) && label.Word != "base" && !strings.HasSuffix(before, " loaded at ")
}

// startsList reports whether two more numbers follow one, or the rest of a line of a memory map.
func startsList(after string) bool {
	rest, ok := skipItem(after)
	if !ok {
		return false
	}
	_, ok = skipItem(rest)
	return ok || after[0] == '-' && len(rest) > 5 && strings.Trim(rest[:5], " rwxps-") == "" || strings.HasPrefix(after, ":0") || suggestsCode(rest)
}

// skipItem passes the joint and the number that come next in a list.
func skipItem(text string) (rest string, ok bool) {
	joint, rest := Leading(text, func(c byte) bool { return !IsWord(c) })
	if !isJoint(joint) {
		return "", false
	}
	digits, _ := Leading(rest, IsHex)
	return rest[wordEnd(rest, 0):], len(digits) >= shortestBare || strings.HasPrefix(rest, "0x") || strings.HasPrefix(rest, "0X")
}

// followsProse reports whether a number has a key or a word before it, other than those that come between a frame's number and its address.
func followsProse(before string, label Label) bool {
	return label.Word != "" && !namesAddress(label.Word) && label.Word != "at" && !strings.Contains(before[max(label.start-len("#123: "), 0):], "#")
}

// isProse reports whether the text after a number starts with two plain words.
func isProse(after string) bool {
	first, rest := Leading(strings.TrimPrefix(strings.TrimPrefix(after, "]"), " "), func(c byte) bool { return 'a' <= c && c <= 'z' })
	return first != "" && first != "in" && first != "at" && len(rest) > 1 && rest[0] == ' ' && IsWord(rest[1])
}

func suggestsCode(after string) bool {
	after, _, _ = strings.Cut(after, `"`)
	return strings.ContainsAny(after, "/\\!?<(:.") && ContainsAny(after, " /", "./", `\`, "!", "??", "::", "()", ".so", ".dll", ".exe", "nknown", " <")
}
