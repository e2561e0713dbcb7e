package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/backtrail/backtrail/internal/process"
)

// stderr is standard error, which a program that we run may fill or make non-blocking.
var stderr = process.NewOutput(os.Stderr)

// interruptedError is the exitError of a program that died of SIGINT.
type interruptedError struct{ exitError }

func (e interruptedError) Unwrap() error { return e.exitError }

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

// runProgram runs a program for a command that needs more of it than the Go API's reports.
func runProgram(cmd *cobra.Command, command process.Command) error {
	started := command.Started
	command.Notice, command.Started = warn, func(pid int) {
		if giveUpDescriptors(cmd); started != nil {
			started(pid)
		}
	}
	return outcomeOf(process.Run(cmd.Context(), command))
}

// giveUpDescriptors leaves the inherited descriptors to a program that has started, if the command needs none.
func giveUpDescriptors(cmd *cobra.Command) {
	if !namesDescriptor(cmd) {
		process.GiveUpDescriptors()
	}
}

// outcomeOf returns the error that passes a program's status on.
func outcomeOf(exit process.Exit, err error) error {
	if failure, ok := errors.AsType[*process.StartError](err); ok {
		return exitError{failure.Status, err}
	}
	switch {
	case err != nil:
		return exitError{exitOurFault, err}
	case exit.Interrupted:
		return interruptedError{exitError{status: exit.Status}}
	case exit.Status != 0:
		return exitError{status: exit.Status}
	}
	return nil
}

// namesDescriptor reports whether a flag may name one, as in --html /dev/stdout, which is opened only after a crash.
func namesDescriptor(cmd *cobra.Command) (found bool) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		found = found || strings.Contains(value, "/dev/std") || strings.Contains(value, "/fd/")
	})
	return found
}

// endAsProgram is the last thing that a command does. If Ctrl-C ended its program, it ends us too.
func endAsProgram(outcome error) {
	_ = stderr.Flush() // There is nowhere left to tell of a failure.
	if _, interrupted := errors.AsType[interruptedError](outcome); interrupted {
		process.Interrupt()
	}
}
