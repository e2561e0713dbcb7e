// Package origin tells the program's own code from that of its libraries. Signatures,
// quoted source and the pages all go by it.
//
// It judges by names alone, never by what is on this machine, so a dump gets the same
// answers wherever it is read. Code is the program's own unless something says otherwise.
package origin

import (
	"path"
	"strings"
)

// Origin is whose code something is.
type Origin uint8

// The origins.
const (
	// Own is the program, and the libraries that were built with it.
	Own Origin = iota
	// Dependency is a library of the system's, or from a package manager.
	Dependency
	// Runtime is a language's standard library, or a part of the system. It delivers crashes, but rarely causes them.
	Runtime
)

// Code is what is known of one function's part in an address.
type Code struct {
	// Program is the path of the executable, and Library that of the shared library that holds the code, if one does.
	Program, Library string
	// Function is demangled, and Linkage is not.
	Function, Linkage string
	File              string
}

// Of returns whose code it is.
func Of(c Code) Origin {
	module := ofLibrary(normal(c.Library), normal(c.Program))
	if module == Runtime {
		return Runtime
	}
	file := normal(c.File)
	source := ofFile(file)
	switch {
	case isRust(c.Linkage, file):
		source = ofRust(c, file, source)
	case strings.HasSuffix(file, ".go") || strings.HasSuffix(file, ".s"):
		if strings.HasPrefix(c.Function, "runtime.") {
			source = Runtime
		}
	default:
		source = ofC(c.Function, file, source)
	}
	return max(module, source)
}

// IsRuntime reports whether a shared library is a language's or the system's own.
func IsRuntime(library string) bool { return ofLibrary(normal(library), "") == Runtime }

// IsInstalled reports whether a file is where the system's package manager puts them.
func IsInstalled(file string) bool { return isInstalled(normal(file)) }

// normal makes the paths of every system alike.
func normal(name string) string {
	if name == "" {
		return ""
	}
	return path.Clean(strings.ToLower(strings.ReplaceAll(name, `\`, "/")))
}

// list is some words, with a space before and after each. Unlike a map, it costs nothing at start-up.
type list string

func (l list) has(word string) bool { return word != "" && strings.Contains(string(l), " "+word+" ") }

// matches reports whether test holds for some text and any word.
func (l list) matches(text string, test func(text, word string) bool) bool {
	for word := range strings.FieldsSeq(string(l)) {
		if test(text, word) {
			return true
		}
	}
	return false
}
