package names

import "strings"

// Type writes a type, or a list of them, as its programmer would: std::string for its expansion,
// and without the default allocators, inline namespaces and ABI tags.
func Type(text string) string {
	if len(text) > longestType {
		return text
	}
	out := make([]byte, 0, len(text))
	for text != "" {
		if n := needless(text, len(out) == 0 || !isWordByte(out[len(out)-1])); n > 0 {
			text = text[n:]
			continue
		}
		if text[0] == '>' {
			out = withAlias(append(trimSpace(out), '>'))
		} else {
			out = append(out, text[0])
		}
		text = text[1:]
	}
	return string(out)
}

func trimSpace(text []byte) []byte {
	if n := len(text); n > 1 && text[n-1] == ' ' && text[n-2] == '>' {
		return text[:n-1]
	}
	return text
}

// needless returns how much of the start of some text can be left out.
func needless(text string, startsWord bool) int {
	if text[0] == ',' {
		return defaultArgument(text)
	}
	if strings.HasPrefix(text, "[abi:") {
		return strings.IndexByte(text[:min(len(text), longestWord)], ']') + 1
	}
	if !startsWord {
		return 0
	}
	for _, word := range [...]string{"(anonymous namespace)::", "`anonymous namespace'::", "class ", "struct ", "enum "} {
		if strings.HasPrefix(text, word) {
			return len(word)
		}
	}
	if end := strings.Index(text[:min(len(text), longestWord)], "::"); end > 0 && isInlineNamespace(text[:end]) {
		return end + len("::")
	}
	return 0
}

const (
	// longestWord is more than an ABI tag or an inline namespace takes.
	longestWord = 40
	// longestType bounds the work on one type, in which each comma may start a search.
	longestType = 16 << 10
)

// defaultArgument returns the length of the comma and the argument that text starts with, if a programmer would not write it.
func defaultArgument(text string) int {
	rest := strings.TrimPrefix(text[1:], " ")
	if after, ok := strings.CutPrefix(rest, "alloc::alloc::Global>"); ok {
		return len(text) - len(after) - 1
	}
	rest, inStd := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(rest, "class "), "struct "), "std::")
	template, _, found := strings.Cut(rest[:min(len(rest), longestWord)], "<")
	if !inStd || !found {
		return 0
	}
	end := closing(rest, len(template))
	after := strings.TrimPrefix(rest[end:], " ")
	switch template[strings.LastIndexByte(template, ':')+1:] {
	case "allocator", "char_traits", "default_delete":
	case "less", "hash", "equal_to":
		// These are defaults only in a container, where an allocator follows.
		if !strings.HasPrefix(after, ",") {
			return 0
		}
	default:
		return 0
	}
	if end == 0 || strings.HasPrefix(after, ",") && defaultArgument(after) == 0 || !strings.HasPrefix(after, ",") && !strings.HasPrefix(after, ">") {
		return 0
	}
	return len(text) - len(after)
}

// isInlineNamespace knows those that libraries keep their ABI's version in.
func isInlineNamespace(name string) bool {
	switch name {
	case "__1", "__2", "__ndk1", "__Cr", "__cxx11", "__fs", "_V2":
		return true
	}
	version, ok := strings.CutPrefix(name, "json_abi_")
	if !ok {
		version, ok = strings.CutPrefix(name, "lts_20")
	}
	return ok && !strings.ContainsAny(version, "<(, ")
}

// withAlias ends text with std::string where it ends with std::basic_string<char>, and likewise for views and streams.
func withAlias(text []byte) []byte {
	start := max(len(text)-longestWord, 0)
	tail := string(text[start:])
	at := strings.LastIndex(tail, "std::basic_")
	if at < 0 {
		return text
	}
	template, character, _ := strings.Cut(tail[at+len("std::basic_"):], "<")
	prefix, known := map[string]string{"char>": "", "wchar_t>": "w"}[character]
	if !known {
		return text
	}
	return append(text[:start+at], "std::"+prefix+template...)
}

// withoutArguments takes the template arguments out of a type.
func withoutArguments(text string) string {
	var out strings.Builder
	for {
		at := strings.IndexByte(text, '<')
		if at < 0 {
			return out.String() + text
		}
		end := closing(text, at)
		if end == 0 {
			return out.String() + text
		}
		if at == 0 || !isWordByte(text[at-1]) {
			at = end // Rust's <T as Trait>::Item
		}
		out.WriteString(text[:at])
		text = text[end:]
	}
}

// lastWords leaves each path in a Rust type only its last part, with no arguments.
func lastWords(text string) string {
	var out []byte
	word := 0
	for text = withoutArguments(text); text != ""; text = text[1:] {
		if strings.HasPrefix(text, "::") && word < len(out) {
			out, text = out[:word], text[1:]
		} else if out = append(out, text[0]); !isWordByte(text[0]) && strings.IndexByte("{#}", text[0]) < 0 {
			word = len(out)
		}
	}
	return strings.ReplaceAll(string(out), "{{closure}}", "{closure}")
}
