package cli

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/process"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace/record"
)

func newTraceRecordCommand() *cobra.Command {
	var flags reportFlags
	var options record.Options
	cmd := &cobra.Command{
		Use:   "record [flags] -- PROGRAM [ARG...]",
		Short: "Run a program, and record its calls",
		Long: `Run a program, and record every call in it, its threads and its children. On
x86-64 and AArch64 it needs no rebuild: a dynamically linked C, C++ or Rust
program with symbols is patched in memory. A build with -finstrument-functions
works on any CPU, and shows inlined calls too.

The trace carries the names and lines, so it reads after a rebuild or on another
machine. If the program crashes, the crash report is followed by the last calls
before it.

The exit status is the program's own, as with backtrail run.`,
		Example: `  backtrail trace record -o prog.trace -- ./prog input.txt
  backtrail trace record --only '^parse' --exclude '^std::' -- ./prog
  backtrail trace record --args '^parse' --libcalls -- ./prog
  backtrail trace record --last 10000 -- ./server
  backtrail trace record --paused -- ./calls-backtrail_trace_enable`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if options.Last == 0 && cmd.Flags().Changed("last") {
				return usageError("--last must be at least 1")
			}
			if _, err := names.Compile(slices.Concat(options.Only, options.Exclude, options.Args)...); err != nil {
				return usageError("%w", err)
			}
			return recordTrace(cmd, &flags, options, args)
		}),
	}
	programArgs(cmd)
	flags.symbolFlags.register(cmd)
	flags.color.register(cmd)
	flags.registerFull(cmd)
	cmd.Flags().StringVarP(&options.Path, "output", "o", defaultTrace, "write the trace to `FILE`")
	cmd.Flags().Uint32Var(&options.Last, "last", 0, "keep only the last `N` calls of each thread, in fixed memory")
	cmd.Flags().BoolVar(&options.Paused, "paused", false, "record nothing until the program calls backtrail_trace_enable")
	cmd.Flags().StringArrayVar(&options.Only, "only", nil, "record only the functions that match `REGEXP`, in libraries too (repeatable)")
	cmd.Flags().StringArrayVar(&options.Exclude, "exclude", nil, "do not record the functions that match `REGEXP` (repeatable)")
	cmd.Flags().StringArrayVar(&options.Args, "args", nil, "record the arguments and results of the functions that match `REGEXP` (repeatable)")
	cmd.Flags().BoolVar(&options.Libcalls, "libcalls", false, "record calls into shared libraries too")
	cmd.Flags().StringVar(&options.Hooks, "hooks", "", "use the `FILE` that trace hooks wrote, on a machine with no C compiler")
	return cmd
}

func recordTrace(cmd *cobra.Command, flags *reportFlags, options record.Options, args []string) error {
	if err := flags.target(options.Path, outfile.Trace, inputsOf(args)...).Check(); err != nil {
		return exitError{exitOurFault, err}
	}
	if bits.UintSize == 64 {
		delayCollection(32) // The program waits while its patches are planned.
	}
	finder, err := flags.finder(cmd)
	if err != nil {
		return exitError{exitOurFault, err}
	}
	defer finder.Close()
	options.Program, options.Finder = args[0], finder
	recorder, err := record.Start(options)
	if err != nil {
		return exitError{exitOurFault, err}
	}
	var failure error
	command := process.Command{Args: args, Env: recorder.Environment(os.Environ()), Finder: finder, Observer: recorder}
	command.Crashed = func(s *snapshot.Snapshot) {
		failure = errors.Join(failure, flags.writeTracedCrash(s, finder, recorder))
	}
	outcome := runProgram(cmd, command)
	awaitDescendants(cmd.Context(), recorder)
	result, err := recorder.Finish()
	if failure = errors.Join(failure, err); failure != nil {
		return exitError{exitOurFault, failure}
	}
	if _, failed := errors.AsType[*process.StartError](outcome); !failed {
		for _, warning := range result.Warnings {
			warn(warning)
		}
	}
	isChatty := terminal.IsTerminal(os.Stderr) || !cmd.Flags().Changed("output")
	if isChatty || result.Partial {
		for _, sentence := range result.Patched {
			warn(sentence)
		}
	}
	if result.Written && isChatty {
		warn(fmt.Sprintf("wrote %s (%s); see it with `backtrail trace replay %[1]s`", options.Path, terminal.Size(uint64(result.Size))))
	}
	return outcome
}

// awaitDescendants waits for the processes that outlive the program and still record, as a daemon does.
func awaitDescendants(ctx context.Context, recorder *record.Recorder) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	briefly, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if recorder.Wait(briefly) > 0 && ctx.Err() == nil {
		warn("the program has ended, but not all its children; recording them until they do, or until Ctrl-C")
		recorder.Wait(ctx)
	}
}
