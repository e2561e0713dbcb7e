package cli

import "github.com/spf13/cobra"

// defaultTrace is the file that is recorded to, and read, unless another is named.
const defaultTrace = "backtrail.trace"

func newTraceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace COMMAND",
		Short: "Record every call of a program, and look at them",
		Long: `Record every call of a C, C++ or Rust program, and then show which function
called which, from where, and for how long.`,
		Example: `  backtrail trace record -o prog.trace -- ./prog
  backtrail trace replay prog.trace`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError("say what to do: record, replay, report, callers, slowest, diff, export or import")
		},
	}
	cmd.AddCommand(
		newTraceCallersCommand(),
		newTraceDiffCommand(),
		newTraceExportCommand(),
		newTraceHooksCommand(),
		newTraceImportCommand(),
		newTraceRecordCommand(),
		newTraceReplayCommand(),
		newTraceReportCommand(),
		newTraceSlowestCommand(),
	)
	return cmd
}
