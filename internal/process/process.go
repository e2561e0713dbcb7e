// Package process starts, watches, stops and steps programs, without changing what they do: with
// ptrace on Linux, and with the debugging API on Windows. See "Debugging Events" in the Win32 manual.
//
// On Linux one watcher serves every event, and each of its jobs is a file here: crashes, handlers that
// hide one, throws, programs that cannot be watched, debuggers among the children, the timeout, and stepping.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Statuses that are not the program's own, as timeout(1) and the shells use them.
const (
	StatusTimeout   = 124
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// Command is a program to run and watch. It shares our streams, folder and terminal.
type Command struct {
	// Args starts with the program, which is looked up as a shell would.
	Args []string
	// Env is its whole environment; nil means ours.
	Env []string
	// Timeout, if not zero, is how long it may run.
	Timeout time.Duration
	// Throws has each process record where its exceptions and panics begin, on Linux.
	Throws bool
	// Finder finds the files of the snapshots' modules.
	Finder *locate.Finder

	// Started, if set, is told the program's process ID.
	Started func(pid int)
	// Crashed is called for each process that is about to die of a crash or of
	// the timeout. The snapshot's memory can be read until it returns.
	Crashed func(*snapshot.Snapshot)
	// Prove, if set, is given a process whose Fault has an Ending that may hide a crash. It returns
	// the snapshot for Crashed, or nil if nothing went wrong. Only a walk of the stack can tell.
	Prove func(*snapshot.Snapshot) *snapshot.Snapshot
	// Notice, if set, is given a sentence about each process that cannot be watched, or dies of SIGKILL or SIGPIPE.
	Notice func(string)
	// Observer, if set, is told of the program's processes on Linux.
	Observer Observer

	stepper stepper //nolint:unused,nolintlint // Only Linux has step.
}

// Observer follows the processes that are watched.
type Observer interface {
	// Stopped is called at once when a thread stops for a signal, and when the program in a process is ending or replaced.
	Stopped(tid int, ending bool)
	// Executed is called before a newly loaded program runs, and returns the environment that it is to have.
	Executed(pid int, env []string) []string
	// Ending is called while a process that is ending still has its memory.
	Ending(pid int)
	// Outlives is called for each process that runs on after the program.
	Outlives(pid int)
}

// StartError means that the program could not be started.
type StartError struct {
	// Status is StatusCannotRun or StatusNotFound.
	Status int
	Err    error
}

func (e *StartError) Error() string { return e.Err.Error() }
func (e *StartError) Unwrap() error { return e.Err }

// Exit is how a program ended.
type Exit struct {
	// Status is as a shell would give it.
	Status int
	// Interrupted means that it died of SIGINT, which a shell tells from an exit with the same status.
	Interrupted bool
}

// Run runs a program to its end. Children that outlive it run on. Meanwhile the signals
// that this process is sent go to the program, so only one Run may be in progress.
func Run(ctx context.Context, command Command) (Exit, error) {
	if command.Throws && runtime.GOOS != "linux" {
		return Exit{}, errors.New("throws can be recorded only on Linux; run the program without --throws")
	}
	path, err := lookPath(command.Args[0])
	if err != nil {
		return Exit{}, err
	}
	if command.Env == nil {
		command.Env = os.Environ()
	}
	return run(ctx, path, &command)
}

// Attach takes a snapshot of a running process, which is stopped only while
// its registers and stacks are copied. Other memory is read when it is asked for.
func Attach(ctx context.Context, pid int, finder *locate.Finder) (*snapshot.Snapshot, error) {
	if pid == os.Getpid() {
		return nil, fmt.Errorf("process %d is this one, which cannot stop itself", pid)
	}
	return attach(ctx, pid, finder)
}

func (c *Command) notice(format string, args ...any) {
	if c.Notice != nil {
		c.Notice(fmt.Sprintf(format, args...))
	}
}

func (c *Command) crashed(s *snapshot.Snapshot) {
	if c.Crashed != nil {
		c.Crashed(s)
	}
}

func (c *Command) started(pid int) {
	if c.Started != nil {
		c.Started(pid)
	}
}

func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	info, statErr := os.Stat(name)
	switch {
	case errors.Is(err, exec.ErrNotFound) && statErr == nil && info.Mode().IsRegular():
		return "", &StartError{StatusNotFound, fmt.Errorf("%s: command not found; for the file in this folder, write ./%[1]s", name)}
	case errors.Is(err, exec.ErrNotFound):
		return "", &StartError{StatusNotFound, fmt.Errorf("%s: command not found", name)}
	case errors.Is(err, fs.ErrNotExist):
		return "", &StartError{StatusNotFound, fmt.Errorf("%s: no such file", name)}
	case statErr == nil && info.Mode().IsRegular():
		return "", &StartError{StatusCannotRun, fmt.Errorf("%s is not executable; try `chmod +x %[1]s`", name)}
	}
	return "", &StartError{StatusCannotRun, fmt.Errorf("cannot run %s: %w", name, withoutPath(errors.Unwrap(err)))}
}

// withoutPath returns the bare cause of an error about a file.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func noSuchProcess(pid int) error {
	return fmt.Errorf("there is no process %d; it may have ended", pid)
}
