package logs

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/module"
)

// maxTitleWords is how far back in a line a module's name is looked for.
const maxTitleWords = 12

// isSameModule reports whether an image has a site's build ID or its module's name.
func isSameModule(s *site, image *module.Image) bool {
	if len(s.id) > 0 && bytes.Equal(s.id, image.ID) {
		return true
	}
	unversioned := func(name string) string { before, _, _ := strings.Cut(stem(name), ".so"); return before }
	return slices.ContainsFunc(moduleNames(s), func(name string) bool {
		return unversioned(name) == unversioned(image.Path) || unversioned(name) == unversioned(fileName(image))
	})
}

// fileName is an image's path or, for a MAP file, that of its program.
func fileName(image *module.Image) string { return cmp.Or(image.LinkedAs(), image.Path) }

// moduleNames lists the files that a site's module may be, the likeliest first.
func moduleNames(s *site) []string {
	var names, titles []string
	if isPath(s.module) || s.lead == "" && s.module != "" {
		names = append(names, s.module)
	} else if s.module != "" {
		titles = append(titles, s.module)
	}
	// A path may have spaces in it, and a process title starts with its program.
	text := s.lead + s.module
	rest := s.lead
	for range maxTitleWords {
		var word string
		rest, _ = trailing(rest, func(c byte) bool { return !isWord(c) })
		if rest, word = lastWord(rest); word == "" {
			break
		}
		if isPath(word) && !strings.HasPrefix(s.module, "/") && !strings.HasPrefix(s.module, "./") || strings.Index(word, `:\`) == 1 {
			names = append(names, text[len(rest):])
		}
		if !isPath(s.module) && !s.offset.known || !isPath(s.module) && s.address.known {
			titles = append(titles, word)
		}
	}
	// A title's own words come before any that are only the log's prefix.
	titles = slices.DeleteFunc(titles, func(word string) bool { return isDigit(word[0]) || strings.Contains(word, ":") })
	return append(names, titles...)
}

// installFolders lists where a program or library that a log names without a folder may be installed.
func installFolders(name string) []string {
	switch {
	case strings.ContainsAny(name, `/\`) || isWindows(name):
		return nil
	case module.IsLibrary(name):
		multiarch, _ := filepath.Glob("/usr/lib/*-linux-*")
		return append(multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib")
	}
	return filepath.SplitList(os.Getenv("PATH"))
}
