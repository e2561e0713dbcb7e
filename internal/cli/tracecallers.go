package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

func newTraceCallersCommand() *cobra.Command {
	var flags viewFlags
	cmd := &cobra.Command{
		Use:   "callers [flags] FUNCTION [FILE]",
		Short: "Show each path to a function, with its calls and time",
		Long: `Show each chain of callers that led to a function, with how many calls came that
way and how long they took. FUNCTION is a name, whose outer scopes may be left
out. If no function has that name, it is a regular expression.`,
		Example: `  backtrail trace callers malloc prog.trace
  backtrail trace callers --top 3 Index::add prog.trace`,
		Args: cobra.RangeArgs(1, 2),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return flags.read(cmd, args[1:], func(out *os.File, t *trace.Trace) error {
				functions := t.Named(args[0])
				if len(functions) == 0 {
					return fmt.Errorf("'%s' matches no function in %s; %s", args[0], t.Path, whereNamesAre)
				}
				options, show := flags.view(cmd, out), view.Callers
				if flags.json {
					show = view.CallersJSON
				}
				var callers *trace.Callers
				err := flags.withProgress(1, func() (err error) {
					callers, err = t.Callers(options.Filter, functions, !options.Unfolded)
					return err
				}, t)
				if err != nil {
					return err
				}
				flags.filter.Tally.Kept.Store(callers.Calls > 0)
				return show(out, t, callers, options)
			})
		}),
	}
	flags.register(cmd)
	flags.registerTop(cmd, 10, "paths")
	return cmd
}
