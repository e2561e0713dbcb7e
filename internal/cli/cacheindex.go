package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/cache/index"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
)

// unindexed gathers the debug files that this process has read without an index.
var unindexed indexQueue

type indexQueue struct {
	mu sync.Mutex
	// paths has each debug file, and then its dwz file or nothing.
	paths []string
}

func (q *indexQueue) add(debugFile, dwzFile string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Contains(q.paths, debugFile) {
		q.paths = append(q.paths, debugFile, dwzFile)
	}
}

// buildInBackground leaves a process behind to write the indexes that a command lacked, so that it can end at once.
func (q *indexQueue) buildInBackground() {
	paths := q.paths
	if len(paths) == 0 || !index.Writable(cache.Dir(cache.Indexes)) {
		return
	}
	self, err := os.Executable()
	if err != nil {
		return
	}
	// The builder works in another folder.
	for i, path := range paths {
		if path != "" {
			paths[i], _ = filepath.Abs(path)
		}
	}
	cmd := exec.Command(self, append([]string{"cache", "build", "--"}, paths...)...)
	// A copy named addr2line would take these arguments for addresses.
	cmd.Args[0], cmd.Env = "backtrail", append(os.Environ(), "DEBUGINFOD_URLS=", "BACKTRAIL_CACHE="+cache.Root())
	// Without an index the next command is only slower.
	_ = index.Detach(cmd)
}

func buildIndexes(_ *cobra.Command, paths []string) error {
	delayCollection(16)
	var failures []error
	for files := range slices.Chunk(paths, 2) {
		failures = append(failures, buildIndex(slices.DeleteFunc(files, func(path string) bool { return path == "" })))
	}
	return errors.Join(failures...)
}

func buildIndex(files []string) error {
	finder, err := locate.NewFinder(context.Background(), locate.Options{Files: files})
	if err != nil || len(files) == 0 {
		return err
	}
	defer finder.Close()
	return module.BuildIndex(finder.Given()[0])
}
