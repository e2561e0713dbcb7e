package cli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

func newTraceReportCommand() *cobra.Command {
	var flags traceFlags
	var color colorFlag
	var json bool
	var order string
	cmd := &cobra.Command{
		Use:   "report [flags] [FILE]",
		Short: "Show each function's calls, total time and self time",
		Long: `Show how often each function was called and how long it took. Total time is how
long it was on a thread's stack, counted once however deep it recursed. Self time
is the part that was not spent in the recorded functions that it called.`,
		Example: `  backtrail trace report prog.trace
  backtrail trace report --sort self --thread worker prog.trace`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if view.Orders[order] == nil {
				return usageError("--sort must be total, self or calls")
			}
			return flags.read(cmd, args, func(out *os.File, t *trace.Trace) error {
				var totals []trace.Total
				err := flags.withProgress(t, 1, func() (err error) {
					totals, err = t.Totals(flags.filter)
					return err
				})
				if err != nil {
					return err
				}
				if slices.SortStableFunc(totals, view.Orders[order]); json {
					return view.ReportJSON(out, t, totals, flags.view(false))
				}
				return view.Report(out, t, totals, flags.view(color.palette(out)))
			})
		}),
	}
	flags.register(cmd)
	color.register(cmd)
	cmd.Flags().BoolVar(&json, "json", false, "write the table as one line of JSON")
	cmd.Flags().StringVar(&order, "sort", "total", "sort by a `COLUMN`: total, self or calls")
	return cmd
}
