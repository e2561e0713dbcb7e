package origin

import (
	"strconv"
	"strings"
)

// runtimeCrates make up the standard library.
const runtimeCrates list = " std core alloc panic_abort panic_unwind compiler_builtins __rustc "

// vendoredCrates are built into it from crates.io. A function of theirs that has no source file is known by its name.
const vendoredCrates list = " hashbrown gimli addr2line object miniz_oxide adler adler2 memchr rustc_demangle std_detect "

// isRust matters because a C++ program may well have a namespace named core.
func isRust(linkage, file string) bool {
	const hash = len("17h0123456789abcdefE")
	legacy, _, _ := strings.Cut(linkage, ".llvm.")
	return strings.HasSuffix(file, ".rs") || isV0(linkage) ||
		strings.HasPrefix(legacy, "_ZN") && len(legacy) > hash && strings.HasPrefix(legacy[len(legacy)-hash:], "17h")
}

func isV0(linkage string) bool {
	return strings.HasPrefix(linkage, "_RN") || strings.HasPrefix(linkage, "_RI")
}

// ofRust judges a function in Rust, given what its file's folder says.
func ofRust(c Code, file string, byFile Origin) Origin {
	crate := v0Crate(c.Linkage)
	if crate == "" && isV0(c.Linkage) {
		// It is a method that a trait provides.
		_, trait := splitAtAs(strings.TrimPrefix(c.Function, "<"))
		crate = firstSegment(trait)
	} else if crate == "" {
		crate = crateOf(c.Function)
	}
	switch {
	case file == "" && runtimeCrates.has(crate):
		return Runtime
	case file == "" && vendoredCrates.has(crate):
		return Dependency
	// What a macro such as assert! expands to has the macro's line, but is in the function that used it.
	case byFile == Runtime && strings.Contains(file, "/macros") && crate != "" && !runtimeCrates.has(crate) && c.Linkage != "":
		return Own
	}
	return byFile
}

// v0Crate returns the crate that defines a symbol of the v0 mangling, whose path starts with it.
// See https://doc.rust-lang.org/rustc/symbol-mangling/v0.html.
func v0Crate(linkage string) string {
	rest, ok := strings.CutPrefix(linkage, "_R")
	for ok && len(rest) > 2 {
		tag := rest[0]
		if rest = rest[1:]; rest[0] == 's' && tag != 'N' {
			_, rest, _ = strings.Cut(rest, "_") // a disambiguator
		}
		switch tag {
		case 'N':
			rest = rest[1:] // a namespace
		case 'I', 'M', 'X':
		case 'C':
			name := strings.TrimLeft(rest, "0123456789")
			size, _ := strconv.Atoi(rest[:len(rest)-len(name)])
			name = strings.TrimPrefix(name, "_")
			return name[:min(size, len(name))]
		default:
			return ""
		}
	}
	return ""
}

// crateOf returns the crate that a demangled name is from. Only the crate of the type or
// that of the trait can define <Type as Trait>::method, and std knows no crate but its own.
func crateOf(function string) string {
	inside, isMethod := strings.CutPrefix(function, "<")
	if !isMethod {
		return firstSegment(function)
	}
	typeName, trait := splitAtAs(inside)
	owner := firstSegment(strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(typeName, "&"), "mut "), "dyn "))
	// The compiler's shims call a closure through the traits in core::ops::function.
	if owner != "" && !runtimeCrates.has(owner) && !strings.HasPrefix(trait, "core::ops::function::") {
		return owner
	}
	if trait == "" {
		return "core"
	}
	return firstSegment(trait)
}

// splitAtAs splits what follows the "<" of <Type as Trait>.
func splitAtAs(text string) (typeName, trait string) {
	for i, depth := 0, 0; i < len(text) && depth >= 0; i++ {
		switch {
		case text[i] == '<':
			depth++
		case text[i] == '>' && !strings.HasSuffix(text[:i], "-"):
			depth--
		case depth == 0 && strings.HasPrefix(text[i:], " as "):
			return text[:i], text[i+len(" as "):]
		}
	}
	return text, ""
}

// firstSegment returns the crate that a path starts with. A primitive or a type parameter has none.
func firstSegment(path string) string {
	if first, _, ok := strings.Cut(path, "::"); ok && !strings.ContainsAny(first, "<>([*& ") {
		return first
	}
	return ""
}
