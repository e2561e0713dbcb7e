package download

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/backtrail/backtrail/internal/cache"
)

// source is one element of a symbol path: folders to look in, then servers to ask.
type source struct {
	folders, servers []string
	// cache keeps what the servers send. If it is empty, ours does.
	cache string
}

// SymbolStore returns the path of a PDB, exe or DLL from the folders and servers
// in _NT_SYMBOL_PATH. Of name, which comes from a dump or a binary, only the last
// element is used. key is the file's identity, as a symbol store spells it.
func (c *Client) SymbolStore(ctx context.Context, name, key string, check Check) (string, error) {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	if !isPlainName(name) || !isPlainName(key) {
		return "", ErrNotFound
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var failures error
	for _, source := range parseSymbolPath(os.Getenv("_NT_SYMBOL_PATH")) {
		path, err := c.fromSource(ctx, source, name, key, check)
		if err == nil {
			return path, nil
		}
		if !errors.Is(err, ErrNotFound) {
			failures = errors.Join(failures, err)
		}
	}
	if failures != nil {
		return "", failures
	}
	return "", ErrNotFound
}

func (c *Client) fromSource(ctx context.Context, s source, name, key string, check Check) (string, error) {
	own := ""
	if len(s.servers) > 0 {
		own = cache.Dir("symbols")
	}
	if s.cache == "" && own != "" {
		s.cache, s.folders = own, append(s.folders, own)
	}
	for _, folder := range s.folders {
		// A store with an index2.txt has one more level.
		for _, layout := range [][]string{{name, key, name}, {name[:min(2, len(name))], name, key, name}, {name}} {
			if path, ok := findInAnyCase(folder, layout); ok && check(path) == nil {
				return path, nil
			}
		}
	}
	r := &request{
		title: name, servers: s.servers, path: []string{name, key, name}, check: check,
		patience: defaultPatience, maxSize: defaultMaxSize, missLife: defaultMissLife,
	}
	target := ""
	if s.cache != "" {
		target = filepath.Join(s.cache, name, key, name)
	}
	r.target = func(string) string { return target }
	if own != "" {
		// Debuggers would take an empty file in the user's store for a damaged PDB.
		r.miss = filepath.Join(own, "misses", fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.servers, r.path))))
	}
	return c.fetch(ctx, r)
}

// isPlainName reports whether a name is one element of a path on any system.
func isPlainName(name string) bool {
	return filepath.IsLocal(name) && len(name) <= 255 && strings.Trim(name, ". ") != "" && !strings.HasPrefix(name, "..") &&
		!strings.ContainsAny(name, `/\:*?"<>|`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// parseSymbolPath reads elements of the forms DIR, cache*DIR, srv*DIR*...*URL and symsrv*DLL*DIR*...*URL.
func parseSymbolPath(setting string) []source {
	var sources []source
	sharedCache := ""
	for element := range strings.SplitSeq(setting, ";") {
		parts := strings.Split(strings.Trim(element, ` "`), "*")
		keyword := strings.ToLower(parts[0])
		switch {
		case len(parts) > 1 && (keyword == "srv" || keyword == "cache"):
			parts = parts[1:]
		case len(parts) > 2 && keyword == "symsrv":
			parts = parts[2:]
		}
		var s source
		for _, part := range parts {
			if strings.Contains(part, "://") {
				s.servers = append(s.servers, part)
			} else if isFolderHere(part) {
				s.folders = append(s.folders, part)
			}
		}
		if s.cache = sharedCache; len(s.folders) > 0 {
			s.cache = s.folders[0]
		}
		if keyword == "cache" {
			sharedCache = s.cache
		}
		sources = append(sources, s)
	}
	return sources
}

// isFolderHere is false for a Windows path in a setting that was copied to another system.
func isFolderHere(path string) bool {
	return path != "" && (runtime.GOOS == "windows" || !strings.Contains(path, `\`) && strings.IndexByte(path, ':') != 1)
}

// findInAnyCase follows a path below a folder, whatever the letter case of its elements.
func findInAnyCase(folder string, elements []string) (string, bool) {
	for _, element := range elements {
		if _, err := os.Stat(filepath.Join(folder, element)); err != nil {
			entries, _ := os.ReadDir(folder)
			i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), element) })
			if i < 0 {
				return "", false
			}
			element = entries[i].Name()
		}
		folder = filepath.Join(folder, element)
	}
	return folder, true
}
