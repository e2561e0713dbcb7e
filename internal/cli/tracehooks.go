package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/trace/record"
)

func newTraceHooksCommand() *cobra.Command {
	target := outfile.Target{Kind: outfile.Plain}
	cmd := &cobra.Command{
		Use:   "hooks [-o FILE]",
		Short: "Compile the tracing hooks for a machine that has no C compiler",
		Long: `Write the small library that trace record preloads, which it otherwise compiles
on first use. CC names the compiler, and so the CPU and the C library. Copy the
file to the other machine, and give it to the same release of backtrail there.`,
		Example: `  CC=aarch64-linux-gnu-gcc backtrail trace hooks -o hooks.so
  backtrail trace record --hooks hooks.so -- ./prog    # on the board`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			if err := target.Check(); err != nil {
				return err
			}
			library, arch, err := record.BuildHooks()
			if err != nil {
				return err
			}
			err = target.Write(func(file *os.File) error {
				_, err := file.Write(library)
				return err
			})
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "wrote %s, for %s\n", target.Path, arch)
			}
			return err
		}),
	}
	cmd.Flags().StringVarP(&target.Path, "output", "o", "backtrail-hooks.so", "write the library to `FILE`")
	return cmd
}
