// Package download fetches debug files from debuginfod and Windows symbol
// servers, and keeps them where the other clients of those servers do. It only
// ever asks the servers that DEBUGINFOD_URLS and _NT_SYMBOL_PATH name.
//
// See debuginfod(8) and debuginfod-client-config(7), and "Using SymSrv" in
// Microsoft's documentation of the Debug Help Library.
package download

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/terminal"
)

// The default limits.
const (
	defaultPatience = 90 * time.Second
	defaultMaxSize  = 16 << 30
	defaultMissLife = 10 * time.Minute
	connectTimeout  = 10 * time.Second
	// leastPace is how much must arrive within each period of patience.
	leastPace = 100 << 10
)

// ErrNotFound means that no server has the file, or that none is configured.
var ErrNotFound = errors.New("no server has it")

// Check says why a file is not the one that was asked for. It must leave the file closed.
type Check func(path string) error

// Progress starts a display of a download. A total of -1 is unknown.
type Progress func(title string, total int64) (advance func(bytes int), done func())

// Client downloads files. It is safe for concurrent use.
type Client struct {
	progress Progress
	http     func() *http.Client
	// headers are read once, since their file may be a pipe.
	headers func() http.Header

	// mu makes downloads take turns, so that their bars do not mix, and a dead server is waited for once.
	mu      sync.Mutex
	dead    map[string]bool
	scratch string
}

// NewClient returns a client that takes its settings from the environment. progress may be nil.
func NewClient(progress Progress) *Client {
	if progress == nil {
		progress = func(string, int64) (func(int), func()) { return func(int) {}, func() {} }
	}
	return &Client{
		progress: progress, http: sync.OnceValue(newHTTPClient), dead: map[string]bool{},
		headers: sync.OnceValue(func() http.Header { return readHeaders(os.Getenv("DEBUGINFOD_HEADERS_FILE")) }),
	}
}

// Close removes the files that no cache could take.
func (c *Client) Close() error { return os.RemoveAll(c.scratch) }

// request is one file to get from the first server that has it.
type request struct {
	title   string
	servers []string
	// path is the file's place below a server's address.
	path   []string
	header http.Header
	// target says where to keep the file that a server sends. It may return nothing.
	target func(server string) string
	check  Check
	// miss is an empty file whose age says when every server last lacked the file.
	miss     string
	missLife time.Duration
	// A zero patience or maxTime is no limit.
	patience, maxTime time.Duration
	maxSize           int64
	// retries is how many more times to ask the servers whose failure may pass.
	retries int
}

// fetch returns the path of the file. The caller holds mu.
func (c *Client) fetch(ctx context.Context, r *request) (string, error) {
	if info, err := os.Stat(r.miss); err == nil && info.Size() == 0 && time.Since(info.ModTime()) < r.missLife {
		return "", ErrNotFound
	}
	var failures error
	pending := slices.DeleteFunc(slices.Clone(r.servers), func(server string) bool { return c.dead[server] })
	allLack := len(pending) > 0 && len(pending) == len(r.servers)
	for attempt := 0; len(pending) > 0; attempt++ {
		var again []string
		for _, server := range pending {
			path, err := c.fetchFrom(ctx, server, r)
			how, _ := errors.AsType[failure](err)
			switch {
			case err == nil:
				return path, nil
			case errors.Is(err, ErrNotFound):
			case how.mayPass && attempt < r.retries && ctx.Err() == nil:
				again = append(again, server)
			default:
				c.dead[server] = how.silent
				failures = errors.Join(failures, fmt.Errorf("cannot download %s from %s: %w", r.title, hostOf(server), err))
			}
		}
		pending = again
	}
	if failures != nil {
		return "", failures
	}
	if allLack && r.miss != "" {
		rememberMiss(r.miss)
	}
	return "", ErrNotFound
}

// rememberMiss never empties a file that another process has just downloaded.
// If it fails, the servers are merely asked again.
func rememberMiss(path string) {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		_ = os.Chtimes(path, time.Now(), time.Now())
	} else if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			file.Close()
		}
	}
}

// hostOf names a server without the password or token that its address may hold.
func hostOf(server string) string {
	if folder, ok := folderOf(server); ok {
		return folder
	}
	if address, err := url.Parse(server); err == nil && address.Host != "" {
		return address.Host
	}
	return "a server with a malformed address"
}

// store gives a download its name only once it is whole and checked. Until it is whole it has none, so an interruption leaves nothing.
func (c *Client) store(body io.Reader, server string, r *request) (string, error) {
	file, target, err := c.draftBeside(r.target(server))
	if err != nil {
		return "", err
	}
	size, err := io.Copy(file, io.LimitReader(body, r.maxSize+1))
	if err == nil && size > r.maxSize {
		err = tooLarge(r.maxSize)
	}
	if err == nil {
		err = errors.Join(file.Publish(), file.Sync())
	}
	defer os.Remove(file.Name())
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	if err := r.check(file.Name()); err != nil {
		return "", fmt.Errorf("it sent the wrong file (%w)", err)
	}
	return target, os.Rename(file.Name(), target)
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %s", terminal.Size(uint64(limit)))
}

// draftBeside begins a temporary file in a target's folder. If the cache cannot
// be written, the target moves to a folder that lasts until Close.
func (c *Client) draftBeside(target string) (*outfile.Draft, string, error) {
	name := "download-" + rand.Text() + ".part"
	draftIn := func(dir string) (*outfile.Draft, error) {
		return outfile.Target{Path: filepath.Join(dir, name), Kind: outfile.Private}.Draft()
	}
	if dir := filepath.Dir(target); target != "" && os.MkdirAll(dir, 0o700) == nil {
		if file, err := draftIn(dir); err == nil {
			return file, target, nil
		}
	}
	if c.scratch == "" {
		var err error
		if c.scratch, err = os.MkdirTemp("", "backtrail-"); err != nil {
			return nil, "", err
		}
	}
	file, err := draftIn(c.scratch)
	return file, filepath.Join(c.scratch, name+".done"), err
}
