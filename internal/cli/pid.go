package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail"
)

func newPidCommand() *cobra.Command {
	flags := reportFlags{all: true}
	cmd := &cobra.Command{
		Use:   "pid [flags] PID",
		Short: "Show where every thread of a running process stands",
		Long: `Show the stack of every thread of a running process, with identical stacks
grouped. The process is stopped only while its registers and stacks are copied,
and then runs on as before.`,
		Example: `  backtrail pid 4182
  backtrail pid --json "$(pidof server)"
  sudo backtrail pid --locals 4182`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError("name one process by its ID, not %d", len(args))
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			pid, err := strconv.ParseInt(args[0], 10, 32)
			if err != nil || pid <= 0 {
				return usageError("%q is not a process ID; `pgrep` finds one by name", args[0])
			}
			flags.all = flags.all && (flags.options.Thread == "" || cmd.Flags().Changed("all"))
			return flags.read(cmd, func(reader *backtrail.Reader) (document, error) { return reader.Process(cmd.Context(), int(pid)) })
		}),
	}
	flags.register(cmd)
	return cmd
}
