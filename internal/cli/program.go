package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/snapshot/live"
)

// programArgs makes a command take PROGRAM [ARG...]. Flags after the program are the program's, with or without "--".
func programArgs(cmd *cobra.Command) {
	cmd.Flags().SetInterspersed(false)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usageError("name the program to run, as in `%s -- ./program`", cmd.CommandPath())
		}
		return nil
	}
}

// runProgram runs and watches a program, and returns the error that passes its status on.
func runProgram(cmd *cobra.Command, command live.Command) error {
	command.Notice = warn
	status, err := live.Run(cmd.Context(), command)
	if failure, ok := errors.AsType[*live.StartError](err); ok {
		return exitError{failure.Status, err}
	}
	if err != nil {
		return exitError{exitOurFault, err}
	}
	if status != 0 {
		return exitError{status: status}
	}
	return nil
}
