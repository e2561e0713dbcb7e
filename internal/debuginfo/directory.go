package debuginfo

import (
	"iter"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// Directory finds, by name, what is declared outside functions. It is safe for concurrent use.
type Directory interface {
	// Find yields what a path names, counted from the outermost scope.
	Find(path Path) iter.Seq[Declared]
	// Ending yields what a path would name if some of its scopes were not left out.
	Ending(path Path) iter.Seq[Declared]
	// Words yields the last part of each name. That is slow for a whole image.
	Words() iter.Seq[string]
}

// Declared is a variable, a constant or a type.
type Declared struct {
	// Name is fully qualified.
	Name string
	Role Role
	// Type is the variable's, or the one that is named.
	Type *Type
	// Incomplete marks a type that is defined elsewhere, if at all.
	Incomplete bool
	// Location is empty for a type, and for a variable that is defined elsewhere or was optimized out.
	Location []byte
	Unit     dwarfexpr.Unit
	// Linkage is the linker's name for a variable, if the debug information gives one.
	Linkage string
	// External is set if other files can refer to the variable. File is the one that was compiled, if it is known.
	External bool
	File     string
	// Origin is comparable, and is the same for a variable's declaration and its definition in one compiled file.
	Origin any
}

// Role is what a name stands for.
type Role uint8

// The roles, in the order in which one hides another of the same name.
const (
	Object Role = iota // a variable or a constant
	Alias              // a typedef or a built-in type
	Tag                // a struct, class, union or enum
)

// Language is what a function was written in.
type Language uint8

// The languages. Any other counts as C.
const (
	C Language = iota
	Cxx
	Rust
)

// Surroundings are what one function sees of the names outside it.
type Surroundings struct {
	Language Language
	// Scopes are the namespaces and classes that it is in.
	Scopes Path
	// Used, if set, gives the namespaces that it or its file has a using directive for.
	Used func() []Path
	// Names are those of its own file, or nil.
	Names Directory
	// Statics, if set, yields its own static variables of some name, in whichever block.
	Statics func(name string) iter.Seq[Declared]
}

// FindType returns the definition of the class or enum with a qualified name, or nil.
// The name may be spelled by any compiler or demangler.
func FindType(directory Directory, name string) (only *Type) {
	for found := range directory.Find(SplitName(name)) {
		switch {
		case found.Role != Tag || found.Type.Layout == nil || isPrivate(found.Name) != isPrivate(name):
		case !isPrivate(name):
			return found.Type
		case only != nil:
			// Two files have a class of this name, and nothing tells which is meant.
			return nil
		default:
			only = found.Type
		}
	}
	return only
}

func isPrivate(name string) bool { return strings.Contains(name, "anonymous namespace") }
