// Package cli is the command line: a file for each command, holding its flags and help.
package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/terminal"
)

// Exit statuses. Commands that run a program pass its own on.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitOurFault = 125
)

// exitError ends the command with a status, and with a message if err is not nil.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// usageError is a mistake on the command line.
func usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// action adapts a command's work. Cobra's own errors are all wrong usage, so
// this marks the others as failures.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := mapped.Guard(func() error { return work(cmd, args) })
		if err == nil || errors.As(err, new(exitError)) {
			return err
		}
		return exitError{exitFailed, err}
	}
}

// NewRoot returns the whole command tree.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "backtrail",
		Short: "Tell how a C, C++ or Rust program got to where it is",
		Long: `Tell how a C, C++ or Rust program got to where it is: why it crashed, or where
it hangs, and the calls that led there.`,
		Example: `  backtrail run -- ./server       run a program, and explain its crash
  backtrail core core.4182        explain a core or a minidump
  backtrail pid 4182              show where a running process stands
  backtrail decode crash.log      name the addresses in a pasted trace`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newAddr2lineCommand(),
		newCacheCommand(),
		newCoreCommand(),
		newDecodeCommand(),
		newPidCommand(),
		newRunCommand(),
		newRuntimeCommand(),
		newStepCommand(),
		newTraceCommand(),
		newWhereCommand(),
	)
	return root
}

// Main runs the command line in args, which start with the program's name, and returns the exit status.
func Main(args []string) int {
	root := NewRoot()
	if root.SetArgs(args[1:]); calledAsAddr2line(args[0]) {
		root.SetArgs(append([]string{"addr2line"}, args[1:]...))
	}
	defer unindexed.buildInBackground()
	cmd, err := root.ExecuteC()
	defer endAsProgram(err)
	if err == nil {
		return 0
	}
	exit, marked := errors.AsType[exitError](err)
	if !marked {
		exit = exitError{exitUsage, err}
	}
	if exit.err != nil {
		warn(exit.err.Error())
		if exit.status == exitUsage {
			fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		}
	}
	return exit.status
}

// warn prints a message of ours on standard error.
func warn(message string) {
	lines := strings.Split(strings.TrimSpace(message), "\n")
	for i, line := range lines {
		lines[i] = terminal.Clean(strings.ReplaceAll(line, "\t", "  "))
	}
	fmt.Fprintln(stderr, "backtrail:", strings.Join(lines, "\n  "))
}
