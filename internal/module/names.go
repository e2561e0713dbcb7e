package module

import (
	"path"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
)

// What a module's path says of its role, whichever system the path is from.

// LoaderHook is the function that glibc's and musl's loaders call, for debuggers, when they have loaded a library.
const LoaderHook = "_dl_debug_state"

func startsWith(path string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(names.Base(path), prefix) })
}

// IsLibrary reports whether a path is that of a shared library.
func IsLibrary(name string) bool {
	name = names.Base(name)
	return strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") || strings.EqualFold(path.Ext(name), ".dll")
}

// IsCLibrary reports whether a path is that of glibc, musl or uClibc.
func IsCLibrary(path string) bool { return startsWith(path, "libc.", "libc-", "ld-musl", "libuClibc") }

// IsGlibc reports whether a path is that of glibc.
func IsGlibc(path string) bool { return startsWith(path, "libc.so.6", "libc-2.") }

// IsMusl reports whether the module is musl, which is its own loader. Before it is
// installed it is called libc.so, as Android's C library is, and only its file can tell.
func (m *Module) IsMusl() bool {
	if names.Base(m.Path) != "libc.so" {
		return startsWith(m.Path, "ld-musl", "libc.musl")
	}
	_, loads := m.Image().Export(LoaderHook)
	return loads || m.Image().Format == 0 && strings.Contains(m.Path, "musl")
}

// IsLoader reports whether a path is that of a dynamic linker which is nothing more.
func IsLoader(path string) bool {
	return startsWith(path, "ld-", "ld.so") && !startsWith(path, "ld-musl")
}

// IsVDSO reports whether a name is one that the kernel's own code goes by.
func IsVDSO(name string) bool {
	return strings.HasPrefix(name, "[") || startsWith(name, "linux-gate", "linux-vdso")
}
