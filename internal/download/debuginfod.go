package download

import (
	"context"
	"encoding/hex"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Kind is one of the files that debuginfod has for a build ID.
type Kind string

// The kinds. A dwz file is the Debuginfo of its own build ID.
const (
	Debuginfo  Kind = "debuginfo"
	Executable Kind = "executable"
)

// maxBuildID is the longest build ID that debuginfod serves, in bytes.
const maxBuildID = 64

// Debuginfod returns the path of a file for a build ID, from the cache or a
// server in DEBUGINFOD_URLS. name is what the user knows the file as.
func (c *Client) Debuginfod(ctx context.Context, kind Kind, id []byte, name string, check Check) (string, error) {
	servers := debuginfodServers(os.Getenv("DEBUGINFOD_URLS"))
	if len(servers) == 0 || len(id) == 0 || len(id) > maxBuildID {
		return "", ErrNotFound
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := hex.EncodeToString(id)
	r := &request{
		title: name, servers: servers, path: []string{"buildid", key, string(kind)}, check: check,
		header:   readHeaders(os.Getenv("DEBUGINFOD_HEADERS_FILE")),
		patience: seconds(os.Getenv("DEBUGINFOD_TIMEOUT"), defaultPatience),
		maxTime:  seconds(os.Getenv("DEBUGINFOD_MAXTIME"), 0),
		maxSize:  defaultMaxSize,
	}
	if kind == Debuginfo {
		r.title = "the debug info of " + name
	}
	if size, err := strconv.ParseInt(os.Getenv("DEBUGINFOD_MAXSIZE"), 10, 63); err == nil && size > 0 {
		r.maxSize = size
	}
	if cache := debuginfodCache(); cache != "" {
		r.target = filepath.Join(cache, key, string(kind))
		if check(r.target) == nil {
			return r.target, nil
		}
		setting, _ := os.ReadFile(filepath.Join(cache, "cache_miss_s"))
		r.miss, r.missLife = r.target, seconds(string(setting), defaultMissLife)
	}
	return c.fetch(ctx, r)
}

func debuginfodServers(setting string) []string {
	var servers []string
	for server := range strings.FieldsSeq(setting) {
		switch {
		case strings.HasPrefix(server, "ima:"): // a signature policy, not a server
		case strings.Contains(server, "://"):
			servers = append(servers, server)
		default:
			servers = append(servers, "http://"+server)
		}
	}
	return servers
}

// debuginfodCache returns the folder that gdb and elfutils use, or "".
func debuginfodCache() string {
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		return dir
	}
	if home := os.Getenv("HOME"); home != "" {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return old
		}
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "debuginfod_client")
	}
	return ""
}

func seconds(setting string, otherwise time.Duration) time.Duration {
	n, err := strconv.ParseInt(strings.TrimSpace(setting), 10, 64)
	if err != nil {
		return otherwise
	}
	return time.Duration(min(max(n, 0), math.MaxInt32)) * time.Second
}

// readHeaders reads a file of HTTP headers, one to a line.
func readHeaders(path string) http.Header {
	text, _ := os.ReadFile(path)
	header := http.Header{}
	for line := range strings.Lines(string(text)) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return header
}
