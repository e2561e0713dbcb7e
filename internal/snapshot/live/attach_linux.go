package live

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// maxAttempts bounds how often we start again because the process ran another program meanwhile.
const maxAttempts = 20

var errChanged = errors.New("it keeps changing from one program to another")

func attach(ctx context.Context, id int, finder *module.Finder) (*snapshot.Snapshot, error) {
	if err := checkHost(); err != nil {
		return nil, err
	}
	// The ID may be that of any thread, as top -H shows them.
	pid := statusOf(id).number("Tgid")
	if pid == 0 {
		return nil, noSuchProcess(id)
	}
	var p *process
	var err error
	for attempt := range maxAttempts {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		err = asTracer(func() (err error) {
			p, err = sample(pid, finder)
			return err
		})
		if err == nil {
			return p.Snapshot, nil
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
func sample(pid int, finder *module.Finder) (*process, error) {
	tids := listThreads(pid)
	alive := slices.IndexFunc(tids, func(tid int) bool { return !statusOf(tid).ended() })
	if alive < 0 {
		return nil, errEnded
	}
	names := make(map[int]string, len(tids))
	for _, tid := range tids {
		names[tid] = threadName(tid)
	}
	p, err := openProcess(pid, tids[alive])
	if err == nil {
		err = p.copyThreads()
	}
	if err != nil {
		p.file.Close()
		return nil, err
	}
	p.finish(pid, names, finder)
	return p, nil
}

// copyThreads is all that happens while the process is stopped.
func (p *process) copyThreads() error {
	f := freeze(p.Process)
	defer f.release()
	if len(f.stops) > 0 {
		p.tid = f.stops[0].tid
	}
	if procText(p.tid, "auxv") != p.auxv {
		return errChanged
	}
	if f.refusal != nil {
		return f.refusal
	}
	if err := p.addThreads(f); err != nil {
		return err
	}
	if p.memory.missesThreadOf(p.Snapshot) {
		p.Regions = snapshot.ParseMaps(procText(p.tid, "maps"))
	}
	p.memory.copyStacks(p.Snapshot)
	return nil
}

// explainRefusal finds the cause behind the kernel's one word, and the remedy.
func explainRefusal(pid int, err error) error {
	status := statusOf(pid)
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	owner, _, _ := strings.Cut(status.field("Uid"), "\t")
	switch tracer := status.number("TracerPid"); {
	case status.ended() && status.number("Threads") <= 1:
		return errEnded
	case status.field("VmSize") == "" && !status.ended():
		return errors.New("it is a kernel thread, which has no stack outside the kernel")
	case !errors.Is(err, fs.ErrPermission):
		return err
	case tracer != 0:
		return fmt.Errorf("process %d (%s) is tracing it, and there can be only one tracer", tracer, threadName(tracer))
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
