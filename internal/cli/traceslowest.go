package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

// maxSlowest keeps the calls and their stacks to about 100 MB.
const maxSlowest = 100_000

func newTraceSlowestCommand() *cobra.Command {
	var flags viewFlags
	var count int
	var order string
	cmd := &cobra.Command{
		Use:   "slowest [flags] [FILE]",
		Short: "List the longest calls, with when and where each was made",
		Long: `List the single calls that lasted longest, with when each began and its callers.
With --function, only the calls of matching functions are ranked. With --sort self,
calls are ranked by the time in which none of their recorded callees ran.`,
		Example: `  backtrail trace slowest --function '^handle_request$' prog.trace
  backtrail trace slowest --sort self --top 5 prog.trace`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if order != "total" && order != "self" || count < 1 || count > maxSlowest {
				return usageError("--sort must be total or self, and --top from 1 to %d", maxSlowest)
			}
			return flags.read(cmd, args, func(out *os.File, t *trace.Trace) error {
				if !t.Timed {
					return fmt.Errorf("%s was imported from a log and has no times; `backtrail trace report` counts its calls", t.Path)
				}
				options, show := flags.view(cmd, out), view.Slowest
				if flags.json {
					show = view.SlowestJSON
				}
				var calls []*trace.Slow
				err := flags.withProgress(1, func() (err error) {
					calls, err = t.Slowest(options.Filter, count, order == "self")
					return err
				}, t)
				if err != nil {
					return err
				}
				flags.filter.Tally.Kept.Store(len(calls) > 0)
				return show(out, t, calls, options)
			})
		}),
	}
	flags.register(cmd)
	cmd.Flags().Lookup("function").Usage = "rank only the calls of functions that match a `REGEXP` (repeatable)"
	cmd.Flags().IntVarP(&count, "top", "n", 10, "show `N` calls")
	cmd.Flags().StringVar(&order, "sort", "total", "rank by a `TIME`: total or self")
	return cmd
}
