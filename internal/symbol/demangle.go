package symbol

import (
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/backtrail/backtrail/internal/format/cxxname"
	"github.com/backtrail/backtrail/internal/format/msvcname"
	"github.com/backtrail/backtrail/internal/format/rustname"
)

// A name longer than maxMangledSize stays as it is. A demangled one is cut at 1<<maxDemangledBits bytes.
const (
	maxMangledSize   = 64 << 10
	maxDemangledBits = 18
)

// PLTSuffix ends the name of a stub that leads to a function in another module.
const PLTSuffix = "@plt"

// Demangle returns a linkage name as its language writes it. A part or a clone
// of a function, such as f.cold or f.isra.0, has the name of the function.
func Demangle(name string) string {
	if target, ok := strings.CutSuffix(name, PLTSuffix); ok {
		return DemangleExactly(target) + PLTSuffix
	}
	if strings.HasPrefix(name, "?") {
		return msvcname.Undecorate(name, msvcname.Plain)
	}
	return DemangleExactly(withoutClone(name))
}

// DemangleExactly returns a linkage name as c++filt writes it, clones included.
func DemangleExactly(name string) string {
	if strings.HasPrefix(name, "?") {
		return msvcname.Undecorate(name, msvcname.Tagged)
	}
	// On x86, MinGW adds the size of a stdcall function's arguments to its mangled name.
	if stem, size, _ := strings.Cut(name, "@"); size != "" && isMangled(stem) && strings.Trim(size, "0123456789") == "" {
		name = stem
	}
	if !mayBeMangled(name) || len(name) > maxMangledSize {
		return name
	}
	if demangled, ok := rustname.Demangle(name); ok {
		return demangled
	}
	if demangled, ok := cxxname.Demangle(name); ok {
		return demangled
	}
	// The result is kept, and its buffer may be twice its size.
	return strings.Clone(demangle.Filter(name, demangle.MaxLength(maxDemangledBits)))
}

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

// mayBeMangled also admits MSVC's names, Apple's extra underscore, and the names of static constructors.
func mayBeMangled(name string) bool {
	return isMangled(name) || strings.HasPrefix(name, "?") || strings.HasPrefix(name, "__") || strings.HasPrefix(name, "_GLOBAL_")
}

// withoutClone takes off the suffixes that GCC and LLVM give to the copies that they make.
func withoutClone(name string) string {
	for {
		rest, last := cutLast(name)
		if last != "" && strings.Trim(last, "0123456789") == "" {
			rest, last = cutLast(rest)
			last += ".N"
		}
		switch last {
		case "cold", "cold.N", "localalias", "localalias.N", "isra.N", "constprop.N", "part.N", "clone.N",
			"lto_priv.N", "llvm.N", "__uniq.N", "specialized.N", "__part.N", "argelim", "argprom":
			name = rest
		default:
			return name
		}
	}
}

func cutLast(name string) (rest, last string) {
	dot := strings.LastIndexByte(name, '.')
	if dot <= 0 {
		return name, ""
	}
	return name[:dot], name[dot+1:]
}
