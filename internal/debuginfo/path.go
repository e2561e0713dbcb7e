package debuginfo

import (
	"slices"
	"strings"
)

// Path is a qualified name, the outermost scope first. Each part has its template arguments.
type Path []string

// SplitName splits a qualified name, and leaves out anonymous namespaces.
func SplitName(name string) Path {
	return slices.DeleteFunc(splitOutside(name, "::"), func(part string) bool {
		return part == "" || strings.HasSuffix(part, "anonymous namespace)") || strings.HasSuffix(part, "anonymous namespace'")
	})
}

func (p Path) String() string { return strings.Join(p, "::") }

// Word returns the last part, without its template arguments.
func (p Path) Word() string {
	if len(p) == 0 {
		return ""
	}
	return bareWord(p[len(p)-1])
}

func bareWord(part string) string {
	word, _, _ := strings.Cut(part, "<")
	return word
}

// splitOutside splits text at each separator that is outside all brackets.
func splitOutside(text, separator string) (parts []string) {
	depth, start := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '<' || c == '(' || c == '[':
			depth++
		case c == ')' || c == ']' || c == '>' && !strings.HasSuffix(text[:i], "-"):
			depth--
		case depth == 0 && i >= start && strings.HasPrefix(text[i:], separator):
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+len(separator)
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// Abbreviates reports whether the path is another, but for scopes and whole lists of template arguments that it leaves out.
func (p Path) Abbreviates(full Path) bool {
	if len(p) == 0 || len(full) == 0 || !samePart(p[len(p)-1], full[len(full)-1]) {
		return false
	}
	scopes := p[:len(p)-1]
	for _, part := range full[:len(full)-1] {
		if len(scopes) > 0 && samePart(scopes[0], part) {
			scopes = scopes[1:]
		}
	}
	return len(scopes) == 0
}

func samePart(asked, full string) bool {
	word := bareWord(asked)
	return word == bareWord(full) && (asked == word || asked == full || canonical(asked, 0) == canonical(full, 0))
}

// usualArguments are what the standard library's templates default to.
var usualArguments = []string{
	"std::allocator<", "std::char_traits<", "std::less<", "std::hash<", "std::equal_to<", "std::default_delete<", "alloc::alloc::Global",
}

// inlineNamespaces are those of the C++ libraries.
var inlineNamespaces = strings.NewReplacer("std::__cxx11::", "std::", "std::__1::", "std::", "std::__ndk1::", "std::")

// canonical spells a type in one way, since gcc writes `const long unsigned int*` where a demangler has
// `unsigned long const*`, and a person leaves out default arguments.
func canonical(name string, depth int) string {
	opening, closing := strings.IndexByte(name, '<'), strings.LastIndexByte(name, '>')
	if opening < 0 || closing < opening || depth > maxNesting {
		return canonicalWords(name, "", "")
	}
	var arguments []string
	for i, argument := range splitOutside(name[opening+1:closing], ",") {
		argument = canonical(argument, depth+1)
		if i == 0 || !slices.ContainsFunc(usualArguments, func(usual string) bool { return strings.HasPrefix(argument, usual) }) {
			arguments = append(arguments, argument)
		}
	}
	whole := canonicalWords(name[:opening], "<"+strings.Join(arguments, ",")+">", name[closing+1:])
	return strings.ReplaceAll(whole, "std::basic_string<char>", "std::string")
}

// canonicalWords sorts the words that stand around a list of arguments, up to the first * or &.
func canonicalWords(before, arguments, after string) string {
	const marker = "\x00"
	text, declarator := inlineNamespaces.Replace(before)+marker+after, ""
	if sign := strings.IndexAny(text, "*&"); sign >= 0 {
		text, declarator = text[:sign], strings.ReplaceAll(text[sign:], " ", "")
	}
	if arguments == "" {
		text = strings.Replace(text, marker, "", 1)
	}
	words := strings.Fields(strings.ReplaceAll(text, "__int64", "long long"))
	sized := slices.ContainsFunc(words, func(word string) bool { return word == "long" || word == "short" || word == "unsigned" })
	words = slices.DeleteFunc(words, func(word string) bool {
		return word == "struct" || word == "class" || word == "enum" || word == "int" && sized
	})
	if slices.Sort(words); len(words) == 1 && strings.ContainsRune("-0123456789", rune(words[0][0])) {
		words[0] = strings.TrimRight(words[0], "ulUL")
	}
	return strings.Replace(strings.Join(words, " ")+declarator, marker, arguments, 1)
}
