package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

func newTraceReportCommand() *cobra.Command {
	var flags viewFlags
	var order string
	cmd := &cobra.Command{
		Use:   "report [flags] [FILE]",
		Short: "Show each function's calls, total time and self time",
		Long: `Show how often each function was called and how long it took. Total time is how
long it was on a thread's stack, counted once however deep it recursed. Self time
is the part that was not spent in the recorded functions that it called.
Unless --sort is given, half of the rows go to the functions with the most total
time, and half to those with the most self time.`,
		Example: `  backtrail trace report prog.trace
  backtrail trace report --sort self --thread worker prog.trace`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if order != "" && view.Orders[order] == nil {
				return usageError("--sort must be total, self or calls")
			}
			return flags.read(cmd, args, func(out *os.File, t *trace.Trace) error {
				options, report := flags.view(cmd, out), view.Report
				if flags.json {
					report = view.ReportJSON
				}
				var totals []trace.Total
				err := flags.withProgress(1, func() (err error) {
					totals, err = t.Totals(options.Filter)
					return err
				}, t)
				if err != nil {
					return err
				}
				return report(out, t, totals, order, options)
			})
		}),
	}
	flags.register(cmd)
	flags.registerTop(cmd, 20, "functions")
	cmd.Flags().StringVar(&order, "sort", "", "sort by a `COLUMN`: total, self or calls")
	return cmd
}
