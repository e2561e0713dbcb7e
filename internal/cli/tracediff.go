package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

func newTraceDiffCommand() *cobra.Command {
	var flags viewFlags
	cmd := &cobra.Command{
		Use:   "diff [flags] FILE FILE",
		Short: "Show where two runs part, and what changed between them",
		Long: `Compare two traces, which may be of different builds. Show the first place where
the runs do different things, with its stack; then the functions that only one of
them called; then the largest changes in calls and time. Filters apply to both.`,
		Example: `  backtrail trace diff good.trace bad.trace
  backtrail trace diff --function '^parse$' --exclude alloc good.trace bad.trace`,
		Args: cobra.ExactArgs(2),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return flags.readAll(cmd, args, func(out *os.File, traces []*trace.Trace) error {
				pair, options, show := [2]*trace.Trace(traces), flags.view(cmd, out), view.Diff
				if flags.json {
					show = view.DiffJSON
				}
				var diff *trace.Diff
				err := flags.withProgress(trace.DiffPasses, func() (err error) {
					diff, err = trace.Compare(pair, options.Filter)
					return err
				}, traces...)
				if err != nil {
					return err
				}
				for _, warning := range view.DiffWarnings(pair) {
					warn(warning)
				}
				return show(out, pair, diff, options)
			})
		}),
	}
	flags.register(cmd)
	flags.registerTop(cmd, 12, "changes, and half as many functions that only one run called")
	return cmd
}
