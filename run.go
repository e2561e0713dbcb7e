package backtrail

import (
	"context"
	"errors"
	"time"

	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/process"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Command is a program to run and watch. It shares this process's streams, folder and terminal.
type Command struct {
	// Args starts with the program, which is looked up as a shell would.
	Args []string
	// Env is its whole environment; nil means this process's.
	Env []string
	// Timeout, unless zero, is how long it may run. It is then reported and ended.
	Timeout time.Duration
	// Throws has each process record where its C++ exceptions and Rust panics begin, for Crash.ThrownAt. A panic
	// that ends a program is then a crash too. It changes the code that throws, and works only on Linux.
	Throws bool

	// Started, if set, is told the program's process ID.
	Started func(pid int)
	// Crashed, if set, is given the report of each process that dies of a crash or of the timeout, one at a time.
	Crashed func(*Report)
}

// Exit is how a program ended.
type Exit struct {
	// Status is as a shell would give it: the program's own, or 128 plus the signal that killed it.
	// It is 124 after the timeout. Beside an error, it is 126 or 127 if the program cannot be run or found.
	Status int
	// Interrupted means that it died of SIGINT, which a shell tells from an exit with the same status.
	Interrupted bool
}

// Run runs a program to its end, and watches it, its threads and its children. If the context ends,
// they are killed. Options.Warn hears of any that cannot be watched, or that dies of SIGKILL or SIGPIPE.
//
// Meanwhile the signals that this process is sent go to the program, so only one Run may be in progress.
func (r *Reader) Run(ctx context.Context, command Command) (Exit, error) {
	if len(command.Args) == 0 {
		return Exit{}, errors.New("there is no program to run")
	}
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	defer r.finder.Hold()()
	watched := process.Command{
		Args: command.Args, Env: command.Env, Timeout: command.Timeout, Started: command.Started, Finder: r.finder, Notice: r.warn,
		Throws: command.Throws, Prove: diagnose.Prove,
	}
	if command.Crashed != nil {
		watched.Crashed = func(s *snapshot.Snapshot) {
			command.Crashed(r.report(s))
			r.finder.Trim()
		}
	}
	var exit process.Exit
	err := mapped.Guard(func() (err error) {
		exit, err = process.Run(ctx, watched)
		return err
	})
	if failure, ok := errors.AsType[*process.StartError](err); ok {
		exit.Status = failure.Status
	}
	return Exit(exit), err
}
