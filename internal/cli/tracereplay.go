package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

func newTraceReplayCommand() *cobra.Command {
	var flags viewFlags
	cmd := &cobra.Command{
		Use:   "replay [flags] [FILE]",
		Short: "Show a trace as a tree of calls",
		Long: `Show each thread's calls in order, indented below their callers, with how long
each lasted and the line that made it. Calls that only repeat those before them
are counted, not shown, and what a library does inside is folded into the
program's call of it. A call is marked "unwound" if an exception or a longjmp
left it, and "open" if it never ended.`,
		Example: `  backtrail trace replay prog.trace
  backtrail trace replay --function '^parse' --depth 3 prog.trace
  backtrail trace replay --from 1.2s --to 1.3s --json prog.trace`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return flags.read(cmd, args, func(out *os.File, t *trace.Trace) error {
				options, replay := flags.view(cmd, out), view.Replay
				if flags.json {
					replay = view.ReplayJSON
				}
				return flags.stream(out, t, trace.CallPasses, func() error { return replay(out, t, options) })
			})
		}),
	}
	flags.register(cmd)
	return cmd
}
