package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/cache/index"
	"github.com/backtrail/backtrail/internal/terminal"
)

func newCacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache info|clear",
		Short: "Show or empty the cache of indexes",
		Long: `Show or empty the cache.

After a command has read large debug info, an index of it is written in the
background, and later commands answer from that. Everything in the cache can be
made again. BACKTRAIL_CACHE names its folder, or is "off".`,
		Example: "  backtrail cache info\n  backtrail cache clear",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usageError("say which: cache info, or cache clear") },
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "info", Short: "Show where the cache is and what it holds", Example: "  backtrail cache info",
			Args: cobra.NoArgs, RunE: action(showCache),
		},
		&cobra.Command{
			Use: "clear", Short: "Remove everything that backtrail put in the cache", Example: "  backtrail cache clear",
			Args: cobra.NoArgs, RunE: action(clearCache),
		},
		&cobra.Command{Use: "build DEBUG-FILE DWZ-FILE...", Short: "Write indexes now; DWZ-FILE may be empty", Hidden: true, RunE: action(buildIndexes)},
	)
	return cmd
}

const cacheIsOff = "There is no cache: BACKTRAIL_CACHE is off, or there is no home folder."

func showCache(*cobra.Command, []string) error {
	if cache.Root() == "" {
		fmt.Println(cacheIsOff)
		return nil
	}
	fmt.Printf("Folder: %s\n", terminal.Clean(cache.Root()))
	for _, kind := range cache.Kinds() {
		files := kind.Files()
		fmt.Printf("%s: %s, %s", kind.Title, terminal.Count(len(files), "file"), terminal.Size(cache.Size(files)))
		if kind.Name != cache.Indexes {
			fmt.Println()
			continue
		}
		fmt.Printf(" of at most %s\n", terminal.Size(cache.MaxIndexBytes))
		for _, file := range slices.Backward(files) {
			fmt.Printf("  %10s  used %s  %s\n", terminal.Size(file.Size), file.Used.Format("2006-01-02 15:04"), terminal.Clean(describeIndex(file.Path)))
		}
	}
	return nil
}

func describeIndex(path string) string {
	key, whole := strings.CutSuffix(filepath.Base(path), ".index")
	if !whole {
		return "(not finished)"
	}
	file := index.Open(index.Key(key))
	if file == nil {
		return "(damaged, or of another version: not used)"
	}
	defer file.Close()
	return file.Source
}

func clearCache(*cobra.Command, []string) error {
	if cache.Root() == "" {
		fmt.Println(cacheIsOff)
		return nil
	}
	removed, err := cache.Clear()
	fmt.Printf("Removed %s, %s, from %s\n", terminal.Count(len(removed), "file"), terminal.Size(cache.Size(removed)), terminal.Clean(cache.Root()))
	return err
}
