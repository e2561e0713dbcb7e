package facts

import (
	"cmp"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/module"
)

const deleted = " (deleted)"

// frameReader reads the text of one frame: first its numbers, then the words that those leave.
type frameReader struct {
	Frame
	text string
	// rest is the text, with spaces in place of what has been read.
	rest []byte
	// first is where the first fact starts. from and to bound the address, or else the first offset.
	first, from, to int
	// enclosed means that an offset and its subject are in brackets.
	enclosed bool
}

func (f *frameReader) erase(from, to int) {
	for i := from; i < to; i++ {
		f.rest[i] = ' '
	}
	f.first = min(f.first, from)
}

func (f *frameReader) takeAddress(n Number) {
	f.Address, f.Digits, f.from, f.to = Some(n.Value), n.Digits, n.Start, n.End
	f.Prefixed = strings.HasPrefix(f.text[n.Start:], "0x")
	if isCodeRegister(n.Role) {
		f.Register = n.Role
	}
	f.erase(n.Start, n.End)
}

// subject is what an offset counts from.
type subject struct {
	text string
	// start and end bound it together with the offset, and with any brackets that enclose both.
	start, end int
	enclosed   bool
}

func subjectOf(line string, n Number) subject {
	window := max(n.Start-maxContext, 0)
	if n.End < len(line) {
		if open := opening(line[window : n.End+1]); open >= 0 && window+open < n.Start {
			return subject{strings.TrimSpace(line[window+open+1 : n.Start]), window + open, n.End + 1, true}
		}
	}
	text := strings.TrimSuffix(strings.TrimSuffix(line[window:n.Start], " "), deleted)
	start, _ := LastWord(text)
	if !isModule(text[len(start):]) {
		start = beforeFunction(text)
	}
	return subject{text[len(start):], window + len(start), n.End, false}
}

// beforeFunction takes a function's name off the end of a text, with its template arguments and parameters.
func beforeFunction(text string) string {
	for strings.HasSuffix(text, "]") && strings.Contains(text, " [clone ") {
		text = text[:strings.LastIndex(text, " [clone ")]
	}
	text = strings.TrimSuffix(text, " const")
	for {
		text, _ = Trailing(text, func(c byte) bool { return isInFileName(c) || c == '`' })
		open := opening(text)
		// Square brackets are a log's own, but for an ABI tag. So are the marks of a quoted mail.
		if open < 0 || text[open] == '[' && !strings.HasPrefix(text[open:], "[abi:") {
			return text
		}
		text = text[:open]
	}
}

func (f *frameReader) takeOffset(n Number) {
	s := subjectOf(f.text, n)
	if f.Address.Known && s.start < f.to && f.to <= n.Start {
		s.start, s.enclosed = f.to, false
		s.text = strings.Trim(f.text[f.to:n.Start], " \t:]>")
	} else if f.Address.Known && !s.enclosed && f.to < s.start && isRooted(strings.TrimSpace(f.text[f.to:s.start])) && strings.ContainsAny(s.text, `/\`) {
		s.start, s.text = f.to, strings.TrimSpace(f.text[f.to:n.Start]) // a path with spaces
	}
	if !f.Address.Known && f.to == 0 {
		f.from, f.to = s.start, s.end
		if role := labelOf(f.text[:n.Start-len(strings.TrimLeft(withoutSegment(f.text[s.start:n.Start]), " "))]).Role; isCodeRegister(role) {
			f.Register = role
		}
	}
	f.erase(s.start, s.end)
	f.enclosed = s.enclosed
	f.takeSubject(withoutSegment(strings.TrimSuffix(s.text, deleted)), n, s)
	if s.enclosed && f.text[s.start] == '(' && f.Module == "" {
		f.takeModuleBefore(s.start)
	}
}

// withoutSegment drops the selector from "0010:parse".
func withoutSegment(text string) string {
	if segment, rest := Leading(text, IsDigit); len(segment) == 4 && strings.HasPrefix(rest, ":") {
		return rest[1:]
	}
	return text
}

func (f *frameReader) takeSubject(text string, n Number, s subject) {
	if owner, name, ok := cutOwner(text); ok {
		f.Module, f.ModuleGuessed, text = owner, text[len(owner)] == ':' && !isModule(owner), name
	}
	base, _, isBase := parseHex(text)
	switch {
	case isSource(text):
		f.HasSource = true
	case isBase && strings.HasPrefix(text, "0x"):
		f.Offset, f.Address = Some(n.Value), cmp.Or(f.Address, Some(base+n.Value))
	case isPlaceholder(text):
		// It may count from a function that has no name.
		if !f.Address.Known || sharePageOffset(f.Address.Value, n.Value) || !f.Prefixed {
			f.Offset = Some(n.Value)
		}
	case isModule(text) && (isRooted(text) || !strings.Contains(text, "::")):
		f.Module, f.Offset = text, Some(n.Value)
		if !s.enclosed && !isRooted(text) {
			f.Lead = f.text[:s.start]
		}
	case f.FromName.Known && s.enclosed:
		f.Module, f.Offset = text, Some(n.Value)
	case f.FromName.Known:
		f.Module, f.Offset, f.Name, f.FromName = f.Name, f.FromName, text, Some(n.Value)
	default:
		f.Name, f.FromName, f.Size = text, Some(n.Value), n.Size
		f.NameOrModule = !n.Size.Known && !ContainsAny(text, "::", "(")
	}
}

// cutOwner splits "app!parse", "app`parse" and "libc:parse".
func cutOwner(text string) (owner, name string, ok bool) {
	i := strings.IndexAny(text, "!`:( ")
	if i <= 0 || text[i] == '(' || text[i] == ' ' || text[i] == ':' && (strings.HasPrefix(text[i:], "::") || isRooted(text) || isSource(text)) {
		return "", "", false
	}
	return text[:i], text[i+1:], !isModule(text[i+1:])
}

func isPlaceholder(name string) bool {
	name = strings.Trim(name, "?()<>[] ")
	return name == "" || strings.Contains(name, "unnamed_symbol") || isOneOf(name, "n/a", "missing", "unknown", "unknown function", "unknownfunction", "null", "no symbol", "nosymbol", "redacted", "unknown symbol", "unresolved")
}

// takeModuleBefore reads what backtrace_symbols puts before its brackets: a path, or a process's title.
func (f *frameReader) takeModuleBefore(bracket int) {
	head := strings.TrimRight(f.text[:bracket], " \t")
	lead, word := LastWord(head)
	if touches := len(head) == bracket; isModule(word) || touches && head != "" && (word != "" || strings.HasSuffix(head, "]")) {
		f.Lead, f.Module = lead, word
		f.erase(len(lead), len(head))
	}
}

func (f *frameReader) finish() (Frame, bool) {
	f.Before, f.After = f.text[:f.from], f.text[f.to:]
	if !f.Offset.Known && !f.FromName.Known && strings.HasSuffix(f.Before, "[") {
		f.takeBracketed()
	}
	f.Prefix = f.text[:f.first]
	numberEnd := 0
	f.Number, numberEnd = numberBefore(f.text[:f.first], f.Register == cpus.NoRegister)
	before, after := string(f.rest[min(numberEnd, f.from):f.from]), string(f.rest[f.to:])
	f.Unreliable = f.Size.Known && strings.HasSuffix(strings.TrimSpace(before), "?") || strings.Contains(after, "(unreliable)")
	f.ID = buildID(after)
	// Go's runtime has the line before the pc.
	if head, _, ok := strings.Cut(before, " +0x"); ok {
		_, word := LastWord(head)
		f.HasSource = f.HasSource || isSource(word)
	}

	after = f.takeModuleIn(after)
	if _, last := LastWord(strings.TrimRight(before, " \t@:")); f.Number != Unnumbered && f.Module == "" {
		before = f.takeModuleIn(before)
	} else if f.Module == "" && (module.IsLibrary(last) || IsWindows(last)) {
		f.Module = last
	}
	if f.Name == "" {
		f.takeNameAround(before, after)
	} else if f.NameOrModule && f.enclosed && f.Module == "" && f.Lead == "" && (!f.Address.Known || sharePageOffset(f.Address.Value, f.FromName.Value)) {
		// In "parse (app+0x11bd)", the function's name shows the other to be a module's.
		other := frameReader{Frame: Frame{Number: f.Number}}
		if other.takeNameAround(before, after); other.Name != "" && f.Number != Unnumbered {
			f.Module, f.Offset, f.Name, f.FromName = f.Name, f.FromName, other.Name, Maybe{}
		}
	}
	// A module is loaded at the start of a page, and a function seldom is.
	misfits := func(offset Maybe) bool {
		return f.Address.Known && offset.Known && !sharePageOffset(f.Address.Value, offset.Value)
	}
	f.NameOrModule = f.NameOrModule && f.Module == "" && f.Lead == ""
	if !f.Prefixed && (misfits(f.Offset) || misfits(f.FromName) && !f.Size.Known && f.Register == cpus.NoRegister) {
		f.Address = Maybe{} // It may be a debugger's column of stack pointers.
	}
	f.NameOrModule = f.NameOrModule && !misfits(f.FromName)
	return f.Frame, f.Address.Known || f.Offset.Known || f.FromName.Known
}

func (f *frameReader) takeNameAround(before, after string) {
	if f.takeName(after); f.Name == "" && f.Register == cpus.NoRegister && (f.Number != Unnumbered || len(strings.Fields(before)) == 1 && strings.TrimSpace(after) == "") {
		f.takeName(before)
	}
}
