package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail"
)

func newCoreCommand() *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:   "core [flags] FILE...",
		Short: "Explain the crash in an ELF core or a minidump",
		Long: `Explain the crash in an ELF core or a minidump.

The file may be compressed with zstd, lz4, xz or gzip, and - is standard input.
The program and its libraries are found by the paths in the dump, and are used
only if they are the builds that ran.

Given several files or a folder, group the dumps by crash, the most frequent
first, and show one example of each.`,
		Example: `  backtrail core core.4182
  backtrail core -e build/server --all core.zst
  backtrail core --sysroot /srv/board-root core
  backtrail core --symbols releases crash.dmp
  coredumpctl dump server | backtrail core -
  backtrail core /var/lib/systemd/coredump`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usageError("name a core, a minidump, or a folder of them")
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, paths []string) error {
			if info, err := os.Stat(paths[0]); len(paths) == 1 && (err != nil || !info.IsDir()) {
				return flags.read(cmd, func(reader *backtrail.Reader) (document, error) { return reader.Dump(cmd.Context(), paths[0]) })
			}
			if flags.html != "" {
				return usageError("--html draws one dump; name only that one")
			}
			return flags.read(cmd, func(reader *backtrail.Reader) (document, error) { return summarize(cmd, reader, paths) })
		}),
	}
	flags.register(cmd)
	return cmd
}

// summarize fails only if no dump at all could be read.
func summarize(cmd *cobra.Command, reader *backtrail.Reader, paths []string) (*backtrail.Summary, error) {
	const mostListed = 10
	summary, err := reader.Dumps(cmd.Context(), paths...)
	if err != nil || summary.Dumps > 0 {
		return summary, err
	}
	err = errors.New("no core or minidump was found")
	for _, failure := range summary.Errors[:min(len(summary.Errors), mostListed)] {
		err = errors.Join(err, errors.New(failure.Error))
	}
	return nil, err
}
