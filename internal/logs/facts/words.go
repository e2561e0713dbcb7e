package facts

import (
	"strings"

	"github.com/backtrail/backtrail/internal/module"
)

// This file reads a frame's module and function from the words that its numbers leave.

// takeBracketed reads what stands before "[0x4011bd]": "./app", "./app()" or "parse()".
func (f *frameReader) takeBracketed() {
	head := strings.TrimRight(f.text[:f.from-1], " \t")
	open := opening(head)
	isCall := open >= 0 && (head[open:] == "()" || strings.HasPrefix(head[open:], "(0x"))
	if isCall {
		head = head[:open]
	}
	lead, word := LastWord(head)
	switch touches := len(head) == f.from-1; {
	case isModule(word), touches && word != "" && IsWord(word[len(word)-1]):
		f.Lead, f.Module, f.ModuleGuessed = lead, word, !isModule(word)
	case isCall && word != "":
		f.Name, f.NameOrModule = word, !strings.Contains(word, "::")
	default:
		return
	}
	f.erase(len(lead), f.from)
}

// takeModuleIn finds a module among some words, and returns those that may be a function's name.
func (f *frameReader) takeModuleIn(text string) (others string) {
	others = text
	for rest := text; rest != ""; {
		_, rest = Leading(rest, func(c byte) bool { return !isInFileName(c) })
		head := text[:len(text)-len(rest)]
		word, tail := Leading(rest, isInFileName)
		owner, name, owned := strings.Cut(word, "!")
		switch {
		case isSource(word):
			f.HasSource = true
			return others[:min(len(others), len(head))]
		case f.Module != "":
		case owned && isModule(name):
			f.Module, others = name, head // a library inside an Android package
		case owned && owner != "" && name != "":
			f.Module, others = owner, rest[len(owner)+1:]
		case isModule(word):
			f.Module, others = strings.TrimRight(wholePath(word, tail), ":"), head
		case f.isModulePlace(head, word, tail):
			f.Module, f.ModuleGuessed, others = word, !f.Size.Known, head
			if f.Size.Known {
				f.ID = LeadingID(strings.TrimSpace(tail))
			}
		}
		rest = tail
	}
	return others
}

// isModulePlace recognises the likes of "parse (app)", "parse [app]" and "parse () from app".
func (f *frameReader) isModulePlace(head, word, tail string) bool {
	if word == "" || !isLetter(word[0]) || isPlaceholder(word) || isOneOf(word, "unreliable", "inlined", "inline", "deleted") || strings.Contains(word, ":") {
		return false
	}
	if strings.HasSuffix(head, " [") && (strings.HasPrefix(tail, "]") || f.Size.Known && len(LeadingID(strings.TrimSpace(tail))) > 1) {
		return true
	}
	tail = strings.TrimSpace(tail)
	named := f.Offset.Known || f.FromName.Known || strings.Trim(strings.TrimSuffix(head, "in "), " \t") != ""
	return strings.HasSuffix(head, " (") && tail == ")" && !f.Size.Known ||
		named && (strings.HasSuffix(head, " in ") || strings.HasSuffix(head, " from ") || strings.HasSuffix(head, "(in ")) && (tail == "" || tail[0] == ')' || tail[0] == '(')
}

// wholePath joins a path's first word to those after it, up to the last that is still part of a path.
func wholePath(word, tail string) string {
	if !isRooted(word) || module.IsLibrary(word) || IsWindows(word) {
		return word
	}
	more, _ := Leading(tail, func(c byte) bool { return isInFileName(c) || c == ' ' })
	more, _, _ = strings.Cut(more, "  ")
	slash := strings.LastIndexAny(more, `/\`)
	if slash < 0 || strings.Contains(more, " /") {
		return word
	}
	last, _ := Leading(more[slash:], isInFileName)
	return word + more[:slash] + last
}

// takeName finds a function's name in the words beside an address.
func (f *frameReader) takeName(text string) {
	text, _, _ = strings.Cut(text, "(BuildId")
	// The number or "(unknown)" before a name is the size of its frame.
	text = strings.TrimLeft(text, " \t:-|,])>0123456789")
	text = strings.TrimSpace(strings.TrimPrefix(text, "(unknown) "))
	text, followsIn := strings.CutPrefix(text, "in ")
	text = strings.TrimRight(text, " \t([]@:=")
	for _, joint := range []string{" in", " from", " at"} {
		text = strings.TrimRight(strings.TrimSuffix(text, joint), " (")
	}
	if strings.HasPrefix(text, "(") && !strings.HasPrefix(text, "(anon") || strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") {
		text = strings.Trim(text, "()<> ")
	}
	name, _, hasArguments := strings.Cut(text, " (")
	isCode := ContainsAny(name, "::", "(")
	if isPlaceholder(name) || !IsWord(name[0]) && !isCode || IsDigit(name[0]) || !isCode && strings.ContainsAny(name, " \t=/,") ||
		isOneOf(name, "in", "at", "by", "from", "pc", "exact", "frame") {
		return
	}
	f.Name, f.NameOrModule = name, followsIn && !hasArguments && !isCode
}
