package logs

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// maxTitleWords is how far back in a line a module's name is looked for.
const maxTitleWords = 12

// isSameModule reports whether an image has a mention's build ID or its module's name.
func isSameModule(m *mention, image *binary) bool {
	if len(m.ID) > 0 && bytes.Equal(m.ID, image.ID) {
		return true
	}
	unversioned := func(name string) string { before, _, _ := strings.Cut(stem(name), ".so"); return before }
	return slices.ContainsFunc(moduleNames(m), func(name string) bool {
		return unversioned(name) == unversioned(image.Path) || unversioned(name) == unversioned(fileName(image))
	})
}

// fileName is an image's path or, for a MAP file, that of its program.
func fileName(image *binary) string { return cmp.Or(image.LinkedAs(), image.Path) }

// moduleNames lists the files that a mention's module may be, the likeliest first.
func moduleNames(m *mention) []string {
	if isKernelModule(m.Module) {
		return slices.Compact([]string{m.Module, strings.ReplaceAll(m.Module, "_", "-")})
	}
	var files, titles []string
	if facts.IsPath(m.Module) || m.Lead == "" && m.Module != "" {
		files = append(files, m.Module)
	} else if m.Module != "" {
		titles = append(titles, m.Module)
	}
	// A path may have spaces in it, and a process title starts with its program.
	text := m.Lead + m.Module
	rest := m.Lead
	for range maxTitleWords {
		var word string
		rest, _ = facts.Trailing(rest, func(c byte) bool { return !facts.IsWord(c) })
		if rest, word = facts.LastWord(rest); word == "" {
			break
		}
		if facts.IsPath(word) && !strings.HasPrefix(m.Module, "/") && !strings.HasPrefix(m.Module, "./") || strings.Index(word, `:\`) == 1 {
			files = append(files, text[len(rest):])
		}
		if !facts.IsPath(m.Module) && !m.Offset.Known || !facts.IsPath(m.Module) && m.Address.Known {
			titles = append(titles, word)
		}
	}
	// A title's own words come before any that are only the log's prefix.
	titles = slices.DeleteFunc(titles, func(word string) bool { return facts.IsDigit(word[0]) || strings.Contains(word, ":") })
	return append(files, titles...)
}

// installFolders lists where a program or library that a log names without a folder may be installed.
func installFolders(name string) []string {
	switch {
	case strings.ContainsAny(name, `/\`) || facts.IsWindows(name) || isKernelModule(name):
		return nil
	case module.IsLibrary(name):
		multiarch, _ := filepath.Glob("/usr/lib/*-linux-*")
		return append(multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib")
	}
	return filepath.SplitList(os.Getenv("PATH"))
}

var temporaryName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:.*?[-_])??(lib[^/]*?)(?:[-_.]?[0-9]{6,}|[-_.][0-9a-f-]{8,})?(\.so)(?:\.tmp)?$`)
})

// permanentName guesses what a library was called before a JVM or a plug-in host copied it:
// libfoo.so for /tmp/libfoo8412093765.so or /tmp/foo-1.2-9f3c-libfoo.so. It may return "".
func permanentName(file string) string {
	base := names.Base(file)
	if parts := temporaryName().FindStringSubmatch(base); parts != nil && parts[1]+parts[2] != base {
		return parts[1] + parts[2]
	}
	return ""
}

func isKernelModule(name string) bool { return path.Ext(strings.TrimSuffix(name, ".debug")) == ".ko" }

// isLoadable reports whether a name is that of something other than a program.
func isLoadable(name string) bool { return module.IsLibrary(name) || isKernelModule(name) }

// mayHoldTrampoline reports whether a module is one through which signal handlers return.
func mayHoldTrampoline(name string) bool {
	base := names.Base(name)
	return module.IsCLibrary(base+".") || strings.HasPrefix(base, "libpthread") || module.IsVDSO(name)
}

// stem is a file's name without its folder, letter case or the extension of a binary, debug or MAP file.
func stem(name string) string {
	name = strings.ToLower(names.Base(name))
	for {
		switch extension := path.Ext(name); extension {
		case ".exe", ".dll", ".sys", ".pdb", ".sym", ".map", ".debug", ".dbg", ".elf", ".unstripped":
			name = strings.TrimSuffix(name, extension)
		case ".ko":
			return strings.ReplaceAll(name, "-", "_")
		default:
			return name
		}
	}
}
