package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/process"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/step"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

// maxStepLimit keeps a walk, which holds the whole frame at every step, within memory.
const maxStepLimit = 100_000

func newStepCommand() *cobra.Command {
	var flags reportFlags
	var options step.Options
	var syntax string
	cmd := &cobra.Command{
		Use:   "step --at FUNCTION [flags] -- PROGRAM [ARG...]",
		Short: "Follow one call, an instruction at a time",
		Long: `Run a program to the first call of a function, and follow that call one
instruction at a time: from the caller's line, where the arguments are set up,
through the prologue, body and epilogue, until it is back in the caller. Each step
says what happened, and which registers and stack slots changed. Deeper calls are
stepped over, unless --into follows those of the program's own functions. The
program then runs on.

It works on x86-64 and i386, and shows the most of a program built with -g -O0.
The steps go to standard error. The exit status is as for run.`,
		Example: `  backtrail step --at Add -- ./add
  backtrail step --at factorial --into -- ./factorial
  backtrail step --at Table::insert --html insert.html -- ./server --port 8080`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			switch {
			case options.Function == "":
				return usageError("name the function to follow, as in `--at main`")
			case options.Limit < 1 || options.Limit > maxStepLimit:
				return usageError("--limit must be from 1 to %d", maxStepLimit)
			case syntax != "intel" && syntax != "att":
				return usageError("--syntax must be intel or att")
			}
			options.ATT, options.Full, options.Sources.Map = syntax == "att", flags.full, flags.options.SourceMap
			return stepThrough(cmd, &flags, options, process.Command{Args: args})
		}),
	}
	programArgs(cmd)
	flags.symbolFlags.register(cmd)
	flags.color.register(cmd)
	flags.registerFull(cmd)
	set := cmd.Flags()
	set.StringVar(&options.Function, "at", "", "the `FUNCTION` to follow; a C++ name needs no namespace or parameters")
	set.BoolVar(&options.Into, "into", false, "also follow the calls of the program's own functions")
	set.IntVar(&options.Limit, "limit", step.DefaultLimit, "take at most `N` steps")
	set.StringVar(&syntax, "syntax", "intel", "write instructions in this `SYNTAX`: intel or att")
	set.BoolVar(&flags.json, "json", false, "write the steps as one line of JSON")
	set.StringVarP(&flags.output, "output", "o", "", "write the steps to `FILE`")
	set.StringVar(&flags.html, "html", "", "also write an offline page to `FILE`")
	return cmd
}

func stepThrough(cmd *cobra.Command, flags *reportFlags, options step.Options, command process.Command) error {
	finder, err := flags.finder(cmd)
	if err != nil {
		return exitError{exitOurFault, err}
	}
	defer finder.Close()
	out, err := flags.outputOfProgram(command.Args)
	if err != nil {
		return exitError{exitOurFault, err}
	}
	var failure error
	options.Recorded = func(walk *step.Walk) { failure = errors.Join(failure, out.write(stepped{walk})) }
	recorder := step.NewRecorder(options)
	started := false
	command.Finder, command.Started = finder, func(int) { started = true }
	command.Crashed = func(s *snapshot.Snapshot) {
		recorder.Crashed(s)
		// The report of a crash is text, which must not spoil the JSON.
		if !flags.json || flags.output != "" {
			_, err := io.WriteString(stderr, "\n")
			_, reportErr := flags.writeCrash(s, finder)
			failure = errors.Join(failure, err, reportErr)
		}
	}
	var outcome error
	if failure = command.Follow(recorder); failure == nil {
		outcome = runProgram(cmd, command)
	}
	if exit, _ := errors.AsType[exitError](outcome); started && exit.err == nil {
		err := recorder.Close(command.Args[0])
		failure = errors.Join(failure, err)
	}
	if failure = errors.Join(failure, out.Close()); failure != nil {
		return exitError{exitOurFault, failure}
	}
	return outcome
}

// stepped makes a document of a walk.
type stepped struct{ *step.Walk }

func (s stepped) WriteText(w io.Writer, options report.TextOptions) error {
	return s.Walk.WriteText(w, terminal.Palette(options.Palette))
}
