package module

import (
	"path"
	"slices"
	"strings"
)

// What a module's path says of its role, whichever system the path is from.

// BaseName returns the last element of a Unix or Windows path.
func BaseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

func startsWith(path string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(BaseName(path), prefix) })
}

// IsLibrary reports whether a path is that of a shared library.
func IsLibrary(name string) bool {
	name = BaseName(name)
	return strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") || strings.EqualFold(path.Ext(name), ".dll")
}

// IsCLibrary reports whether a path is that of glibc, musl or uClibc.
func IsCLibrary(path string) bool { return startsWith(path, "libc.", "libc-", "ld-musl", "libuClibc") }

// IsGlibc reports whether a path is that of glibc.
func IsGlibc(path string) bool { return startsWith(path, "libc.so.6", "libc-2.") }

// IsMusl reports whether a path is that of musl, which is its own loader.
func IsMusl(path string) bool {
	return startsWith(path, "ld-musl", "libc.musl") || BaseName(path) == "libc.so"
}

// IsLoader reports whether a path is that of a dynamic linker which is nothing more.
func IsLoader(path string) bool { return startsWith(path, "ld-") && !IsMusl(path) }

// IsVDSO reports whether a name is one that the kernel's own code goes by.
func IsVDSO(name string) bool {
	return strings.HasPrefix(name, "[") || startsWith(name, "linux-gate", "linux-vdso")
}
