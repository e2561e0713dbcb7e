package process

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/process/signals"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Test frameworks such as doctest and Catch2, and many assertion macros, look for a tracer
// in /proc/self/status and, if there is one, stop at a breakpoint. Alone they would go
// on, so we step over a breakpoint that follows such a look. Any other one is a crash.

// breaker is a process that has taken us for its debugger.
type breaker struct {
	// opens is an inotify descriptor that tells when its status file is opened.
	opens int
	// places holds the breakpoints that it has hit. A program that remembers having seen a tracer hits them again without looking.
	places map[uint64]bool
}

// stepOverBreak reports whether a fatal SIGTRAP is only meant for a debugger, and if so moves its thread past it.
func (w *watcher) stepOverBreak(tid int, info *signals.Info, status procfs.Status) bool {
	registers, err := ptrace.ReadRegisters(tid)
	if err != nil {
		return false
	}
	pc, raised := registers.PC(), info.Code <= 0 && int(info.PID) == status.InnerPID()
	next, isBreakpoint := afterBreakpoint(&registers, info)
	if !raised && !isBreakpoint {
		return false
	}
	b := w.breakers[status.PID()]
	if b == nil {
		if b = newBreaker(tid, status); b == nil {
			return false
		}
		w.breakers[status.PID()] = b
	} else if !b.hasLooked() && !b.places[pc] {
		return false
	}
	// A signal from raise has no instruction to step over, and its pc, in the C library, does not tell one caller from another.
	if !raised {
		b.places[pc] = true
		registers.Put(registers.Arch.PC, next)
		_ = registers.Write()
	}
	return true
}

// afterBreakpoint returns where a thread goes on from, if it has trapped at a breakpoint.
func afterBreakpoint(registers *ptrace.Registers, info *signals.Info) (uint64, bool) {
	tracing, pc := &registers.Arch.Tracing, registers.PC()
	if tracing.Breakpoint != 0 {
		return pc, info.Code == snapshot.CodeKernel
	}
	for _, instruction := range tracing.Breaks[registers.Mode()] {
		if info.Code > 0 && registers.Code(pc, len(instruction)) == instruction {
			return pc + uint64(len(instruction)), true
		}
	}
	return 0, false
}

// newBreaker returns nil unless a process has looked for a tracer.
func newBreaker(tid int, status procfs.Status) *breaker {
	// This is the file that /proc/self/status leads to. Our own reads go to a different one, and leave no trace on it.
	path := procfs.Path(tid, "root/proc/"+strconv.Itoa(status.InnerPID())+"/status")
	if !wasLookedUp(path) || !holdsText(tid, "TracerPid") {
		return nil
	}
	opens, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	_, _ = unix.InotifyAddWatch(opens, path, unix.IN_OPEN)
	return &breaker{opens, map[uint64]bool{}}
}

// wasLookedUp reports whether anyone has asked for a file of /proc before. Its time is that of the first to ask.
func wasLookedUp(path string) bool {
	// Files are stamped by a clock that moves only at the kernel's ticks.
	now := func() (clock unix.Timespec) {
		_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &clock)
		return clock
	}
	start := time.Now()
	for clock := now(); clock.Nano() <= start.UnixNano() && time.Since(start) < time.Second; clock = now() {
		ptrace.Pause(time.Millisecond)
	}
	file, err := os.Stat(path)
	return err == nil && !file.ModTime().After(start)
}

// holdsText reports whether a process's program or libraries hold some text.
func holdsText(tid int, text string) (found bool) {
	// A compiler may spell a short string out in instructions, eight bytes to each.
	start := []byte(text[:8])
	for _, region := range snapshot.ParseMaps(procfs.Text(tid, "maps")) {
		if region.Executable && !found {
			elf.Peek(procfs.Path(tid, "root")+region.Path, func(file *elf.File) {
				found = bytes.Contains(sectionBytes(file, ".rodata"), start) || bytes.Contains(sectionBytes(file, ".text"), start)
			})
		}
	}
	return found
}

// hasLooked reports whether the status file has been opened since it was last asked, or if that cannot be known.
func (b *breaker) hasLooked() bool {
	// Equal events are merged, so there is at most one.
	_, err := unix.Read(b.opens, make([]byte, 4*unix.SizeofInotifyEvent))
	return !errors.Is(err, unix.EAGAIN)
}

func (w *watcher) forgetBreaker(pid int) {
	if b := w.breakers[pid]; b != nil {
		unix.Close(b.opens)
		delete(w.breakers, pid)
	}
}
