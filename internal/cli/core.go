package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/snapshot/dump"
)

func init() { commands = append(commands, newCoreCommand) }

func newCoreCommand() *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:   "core [flags] FILE",
		Short: "Explain the crash in an ELF core or a minidump",
		Long: `Explain the crash in an ELF core or a minidump.

The file may be compressed with zstd, lz4, xz or gzip, and - is standard input.
The program and its libraries are found by the paths in the dump, and are used
only if they are the builds that ran.`,
		Example: `  backtrail core core.4182
  backtrail core -e build/server --all core.zst
  backtrail core --sysroot /srv/board-root core
  coredumpctl dump server | backtrail core -`,
		Args: cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			reporter, err := flags.open(cmd, os.Stdout)
			if err != nil {
				return err
			}
			return errors.Join(dump.With(cmd.Context(), args[0], reporter.finder, reporter.report), reporter.Close())
		}),
	}
	flags.register(cmd)
	return cmd
}
