package download

import (
	"context"
	"encoding/hex"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/cache"
)

// Kind is one of the files that debuginfod has for a build ID.
type Kind string

// The kinds. A dwz file is the Debuginfo of its own build ID.
const (
	Debuginfo  Kind = "debuginfo"
	Executable Kind = "executable"
)

const (
	// maxBuildID is the longest build ID that debuginfod serves, in bytes.
	maxBuildID = 64
	// defaultRetries is elfutils'.
	defaultRetries = 2
	maxSettingSize = 64 << 10
)

// Debuginfod returns the path of a file for a build ID, from the cache or a
// server in DEBUGINFOD_URLS. name is what the user knows the file as.
func (c *Client) Debuginfod(ctx context.Context, kind Kind, id []byte, name string, check Check) (string, error) {
	servers, signed := debuginfodServers(os.Getenv("DEBUGINFOD_URLS"))
	if len(servers) == 0 || len(id) == 0 || len(id) > maxBuildID {
		return "", ErrNotFound
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := hex.EncodeToString(id)
	r := &request{
		title: name, servers: servers, path: []string{"buildid", key, string(kind)}, check: check,
		header:   c.headers(),
		patience: seconds(os.Getenv("DEBUGINFOD_TIMEOUT"), defaultPatience),
		maxTime:  seconds(os.Getenv("DEBUGINFOD_MAXTIME"), 0),
		maxSize:  defaultMaxSize, retries: defaultRetries,
	}
	if kind == Debuginfo {
		r.title = "the debug info of " + name
	}
	if size, err := strconv.ParseInt(os.Getenv("DEBUGINFOD_MAXSIZE"), 10, 63); err == nil && size > 0 {
		r.maxSize = size
	}
	if retries, err := strconv.Atoi(os.Getenv("DEBUGINFOD_RETRY_LIMIT")); err == nil {
		r.retries = retries
	}
	var shared, own string
	if dir := debuginfodCache(); dir != "" {
		shared = filepath.Join(dir, key, string(kind))
		r.miss, r.missLife = shared, seconds(readSetting(filepath.Join(dir, "cache_miss_s")), defaultMissLife)
	}
	if len(signed) > 0 && cache.Dir("symbols") != "" {
		own = filepath.Join(cache.Dir("symbols"), "debuginfod", key, string(kind))
	}
	for _, kept := range []string{shared, own} {
		if kept != "" && check(kept) == nil {
			return kept, nil
		}
	}
	r.target = func(server string) string {
		// elfutils takes any file in its cache for one whose signature it has checked, and we check none.
		if signed[server] {
			return own
		}
		return shared
	}
	return c.fetch(ctx, r)
}

// debuginfodServers returns the servers, and marks those whose files the user wants signed.
func debuginfodServers(setting string) (servers []string, signed map[string]bool) {
	signed, enforcing := map[string]bool{}, false
	for word := range strings.FieldsSeq(setting) {
		if policy, ok := strings.CutPrefix(word, "ima:"); ok {
			enforcing = policy == "enforcing" || enforcing && policy != "ignore"
			continue
		}
		if !strings.Contains(word, "://") {
			word = "http://" + word
		}
		if servers = append(servers, word); enforcing {
			signed[word] = true
		}
	}
	return servers, signed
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

// readSetting returns the start of a small file, or nothing if it cannot be read.
func readSetting(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxSettingSize))
	return string(text)
}

// readHeaders reads a file of HTTP headers, one to a line. Like elfutils, it passes over any other line.
func readHeaders(path string) http.Header {
	header := http.Header{}
	for line := range strings.Lines(readSetting(path)) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), ":")
		if name = strings.TrimSpace(name); ok && name != "" && !strings.ContainsAny(name, "# \t/;") {
			header.Add(name, strings.TrimSpace(value))
		}
	}
	return header
}
