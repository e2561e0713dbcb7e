package names

import (
	"path"
	"strings"
)

// Base returns the last element of a Unix or Windows path.
func Base(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// stores are where toolchains and package managers keep source: a folder, and how many
// more below it say nothing to a reader, such as a hash or a registry's name.
var stores = [...]struct {
	folder string
	skip   int
}{
	{"/rustc/", 1}, {"/rustlib/src/", 1}, {"/rust/deps/", 0}, {"cargo/registry/src/", 1}, {"cargo/git/checkouts/", 0},
	{"/include/c++/", 1}, {"/VC/Tools/MSVC/", 2}, {"/pkg/mod/", 0}, {"/build/reproducible-path/", 0},
}

// Path takes off the part of a source file's path that only says where a toolchain or a package is kept.
func Path(file string) string {
	slashed := strings.ReplaceAll(file, `\`, "/")
	for _, store := range stores {
		before, rest, found := strings.Cut(slashed, store.folder)
		// A project may have a folder named rustc. The compiler's is at the root.
		if !found || store.folder == "/rustc/" && before != "" {
			continue
		}
		if parts := strings.SplitN(rest, "/", store.skip+1); len(parts) > store.skip && parts[store.skip] != "" {
			return path.Clean(parts[store.skip])
		}
	}
	return file
}

// Tail drops folders from the start of a path until it has at most width bytes, or is only the file's name.
func Tail(file string, width int) string {
	const mark = "..."
	if len(file) <= width {
		return file
	}
	base := Base(file)
	for i := max(len(file)-width+len(mark), 0); i < len(file)-len(base)-1; i++ {
		if file[i] == '/' || file[i] == '\\' {
			return mark + file[i:]
		}
	}
	return base
}
