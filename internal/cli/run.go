package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/process"
)

func newRunCommand() *cobra.Command {
	var flags reportFlags
	var timeout durationFlag
	var throws bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARG...]",
		Short: "Run a program, and explain its crash",
		Long: `Run a program, and watch it, its threads and its children. If one of them
crashes, say why, and show the calls that led there. The report goes to standard
error. A program that does not crash behaves as it would by itself.

The exit status is the program's own, or 128 plus the signal that killed it. It
is 124 after --timeout, 125 for a fault of backtrail's, 126 if the program cannot
be run and 127 if it is not found.`,
		Example: `  backtrail run -- ./server --port 8080
  backtrail run --timeout 30s -- ./hangs
  backtrail run --throws -- ./server
  backtrail run --json -o crashes.jsonl -- make check`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if err := flags.checkExpressions(); err != nil {
				return err
			}
			return run(cmd, &flags, backtrail.Command{Args: args, Timeout: time.Duration(timeout), Throws: throws})
		}),
	}
	programArgs(cmd)
	flags.register(cmd)
	cmd.Flags().Var(&timeout, "timeout", "after this `DURATION`, such as 30s or 5m, show every thread and end the program")
	cmd.Flags().BoolVar(&throws, "throws", false, "remember where each C++ exception or Rust panic began, and show that of a fatal one")
	return cmd
}

func run(cmd *cobra.Command, flags *reportFlags, command backtrail.Command) error {
	reader, err := flags.reader(cmd)
	if err != nil {
		return exitError{exitOurFault, err}
	}
	defer reader.Close()
	out, err := flags.outputOfProgram(command.Args)
	if err != nil {
		return exitError{exitOurFault, err}
	}
	var failure error
	command.Started = func(int) { giveUpDescriptors(cmd) }
	command.Crashed = func(r *backtrail.Report) { failure = errors.Join(failure, out.write(r)) }
	exit, err := reader.Run(cmd.Context(), command)
	if failure = errors.Join(failure, out.Close()); failure != nil {
		return exitError{exitOurFault, failure}
	}
	return outcomeOf(process.Exit(exit), err)
}
