package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/cache/index"
	"github.com/backtrail/backtrail/internal/module"
)

// buildInBackground leaves a process behind to write the indexes that a command lacked, so that it can end at once.
func buildInBackground(requests *index.Requests) {
	paths := slices.Concat(requests.All()...)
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

// buildIndex works outside the command's context, so that it cannot ask for itself again.
func buildIndex(files []string) error {
	finder, err := module.NewFinder(context.Background(), module.Options{Files: files})
	if err != nil || len(files) == 0 {
		return err
	}
	defer finder.Close()
	return finder.BuildIndex(finder.Given()[0])
}
