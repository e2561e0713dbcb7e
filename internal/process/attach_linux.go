package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/process/blocking"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/live"
)

// maxAttempts bounds how often we start again because the process ran another program meanwhile.
const maxAttempts = 20

var errChanged = errors.New("it keeps changing from one program to another")

func attach(ctx context.Context, id int, finder *locate.Finder) (*snapshot.Snapshot, error) {
	if err := checkHost(); err != nil {
		return nil, err
	}
	// The ID may be that of any thread, as top -H shows them.
	pid := procfs.StatusOf(id).PID()
	if pid == 0 {
		return nil, noSuchProcess(id)
	}
	var c *live.Capture
	var err error
	for attempt := range maxAttempts {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		err = ptrace.AsTracer(func() (err error) {
			c, err = sample(pid)
			return err
		})
		if err == nil {
			c.Finish(pid, finder)
			c.Live.Recheck = c.Recheck
			addShares(c.Snapshot)
			return c.Snapshot, nil
		}
		if !mayPass(err, attempt) {
			break
		}
	}
	return nil, fmt.Errorf("cannot read process %d: %w", pid, explainRefusal(pid, err))
}

// mayPass reports whether an error can come of a thread that ended, or ran
// execve, at the wrong moment. The kernel gives some of those as a refusal.
func mayPass(err error, attempt int) bool {
	if errors.Is(err, fs.ErrPermission) {
		return attempt < maxAttempts/2
	}
	return errors.Is(err, errChanged) || errors.Is(err, errEnded) || errors.Is(err, unix.ESRCH) || errors.Is(err, fs.ErrNotExist)
}

// sample stops a process for as short a time as it can.
func sample(pid int) (*live.Capture, error) {
	tids := procfs.Threads(pid)
	alive := slices.IndexFunc(tids, func(tid int) bool { return !procfs.StatusOf(tid).Ended() })
	if alive < 0 {
		return nil, errEnded
	}
	names := make(map[int]string, len(tids))
	for _, tid := range tids {
		names[tid] = procfs.Name(tid)
	}
	c, err := live.Open(pid, tids[alive])
	if err == nil {
		c.Arch = archOf(tids[alive])
		if tracer := procfs.StatusOf(tids[alive]).Tracer(); tracer != 0 {
			err = copyTraced(c, tids, tracer)
		} else {
			err = copyStopped(c, copySleepers(c, tids, false))
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	for _, thread := range c.Threads {
		thread.Name = names[thread.ID]
	}
	return c, nil
}

// copyTraced reads a process that has a tracer already, and so cannot be stopped.
func copyTraced(c *live.Capture, tids []int, tracer int) error {
	var running []int
	copied := copySleepers(c, tids, true)
	slices.Sort(copied)
	for _, tid := range tids {
		if _, isCopied := slices.BinarySearch(copied, tid); !isCopied && !procfs.StatusOf(tid).Ended() {
			c.Threads, running = append(c.Threads, &snapshot.Thread{ID: tid, Task: snapshot.Task{Awake: true}}), append(running, tid)
		}
	}
	if len(c.Threads) == 0 {
		return errEnded
	}
	if len(running) > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf(
			"Process %d (%s) is tracing it, so a thread that is running cannot be stopped to show its stack.",
			procfs.StatusOf(tracer).PID(), procfs.Name(tracer)))
	}
	return nil
}

// copySleepers adds the threads whose system calls a stop would spoil, or all that sleep, and returns
// them. They are read as they sleep, and a copy counts only if its thread has not run meanwhile.
func copySleepers(c *live.Capture, tids []int, all bool) (copied []int) {
	// A thread that is running may be in the middle of a long write, and about to sleep again.
	const rounds, between = 8, 200 * time.Microsecond
	type look struct {
		procfs.Sleep
		count int
	}
	for round := 0; round < rounds && len(tids) > 0; round++ {
		if round > 0 {
			ptrace.Pause(between)
		}
		var threads []*snapshot.Thread
		var again []int
		looks := map[int]look{}
		for _, tid := range tids {
			if sleep, asleep := ptrace.SleepOf(tid, c.Arch); !asleep {
				again = append(again, tid)
			} else if all || blocking.Suffers(tid, c.Arch, sleep) {
				looks[tid] = look{sleep, procfs.StatusOf(tid).Sleeps()}
				threads = append(threads, sleepingThread(tid, c.Arch, sleep))
			}
		}
		c.CopyStacks(threads)
		c.CopyLocks(threads)
		for _, thread := range threads {
			if sleep, _ := ptrace.SleepOf(thread.ID, c.Arch); looks[thread.ID] == (look{sleep, procfs.StatusOf(thread.ID).Sleeps()}) {
				c.Threads, copied = append(c.Threads, thread), append(copied, thread.ID)
			} else {
				again = append(again, thread.ID)
			}
		}
		tids = again
	}
	return copied
}

// copyStopped adds the other threads. It is all that happens while they are stopped.
func copyStopped(c *live.Capture, sleepers []int) error {
	f := ptrace.Freeze(c.Process, sleepers)
	defer func() {
		for _, tid := range blocking.NewFinisher().Release(f.Stops, time.Now().Add(ptrace.Patience)) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("Thread %d was stopped in a transfer that took too long to finish, so its count is short.", tid))
		}
	}()
	if tids := append(f.Threads(), sleepers...); len(tids) > 0 && !c.Through(tids[0]) {
		return errChanged
	}
	if f.Refusal != nil {
		return f.Refusal
	}
	if err := addThreads(c, f); err != nil {
		return err
	}
	c.CopyStacks(c.Threads[len(sleepers):])
	c.CopyLocks(c.Threads[len(sleepers):])
	return nil
}

// explainRefusal finds the cause behind the kernel's one word, and the remedy.
func explainRefusal(pid int, err error) error {
	status := procfs.StatusOf(pid)
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	owner, _, _ := strings.Cut(status.Field("Uid"), "\t")
	switch tracer := status.Tracer(); {
	case status.Ended() && status.Number("Threads") <= 1:
		return errEnded
	case status.Field("VmSize") == "" && !status.Ended():
		return errors.New("it is a kernel thread, which has no stack outside the kernel")
	case !errors.Is(err, fs.ErrPermission):
		return err
	case tracer != 0:
		return fmt.Errorf("process %d (%s) is tracing it, and there can be only one tracer", tracer, procfs.Name(tracer))
	case os.Geteuid() == 0 && string(scope) != "3\n":
		return errors.New("permission denied; a container needs --cap-add=SYS_PTRACE")
	case os.Geteuid() != 0 && owner != fmt.Sprint(os.Geteuid()):
		return fmt.Errorf("permission denied: it belongs to user %s; try again with sudo", owner)
	case string(scope) == "3\n":
		return errors.New("permission denied: kernel.yama.ptrace_scope is 3, which forbids it until the next boot")
	case len(scope) > 0 && scope[0] != '0':
		return fmt.Errorf("permission denied: kernel.yama.ptrace_scope is %c; try again with sudo, or start the program with `backtrail run`", scope[0])
	}
	return errors.New("permission denied: it is set-uid, or has made itself undumpable; try again with sudo")
}
