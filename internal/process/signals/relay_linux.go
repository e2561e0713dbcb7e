package signals

import (
	"math"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// A signal to our process group reaches both us and the program, and the two copies
	// are called twins. twinWindow is how far apart in time they may be noticed.
	twinWindow = 500 * time.Millisecond
	// settleTime lets the program's children act on a Ctrl-Z before we, who pass it to them, stop too.
	settleTime = 50 * time.Millisecond
)

// Relay makes us and the program look like one process: it gets the signals
// that we are sent, each once, and when job control stops it we stop too.
type Relay struct {
	pid int
	// delivered holds the last of each signal that the program got, and awaited
	// those that are pending for it and need no twin.
	delivered map[unix.Signal]delivery
	awaited   map[unix.Signal]bool

	// stoppedBy is the signal that holds the program, since stoppedAt.
	stoppedBy unix.Signal
	stoppedAt time.Time
	// shellWaits is set when a shell will be waiting for us to stop.
	shellWaits bool
}

// NewRelay returns a relay to a program.
func NewRelay(pid int) *Relay {
	return &Relay{pid: pid, delivered: map[unix.Signal]delivery{}, awaited: map[unix.Signal]bool{}}
}

type delivery struct {
	sender int
	at     time.Time
}

func isJobControl(s unix.Signal) bool {
	return s == unix.SIGTSTP || s == unix.SIGTTIN || s == unix.SIGTTOU
}

// Pass sends on a signal that we were sent, unless the program has it too.
// catchUp brings NoteDelivery up to date.
func (r *Relay) Pass(info *Info, catchUp func() (alive bool)) {
	s, sender := unix.Signal(info.Signal), info.sender()
	if isJobControl(s) {
		r.shellWaits = true
	} else if s == unix.SIGCONT {
		r.shellWaits, r.stoppedBy = false, 0
	}
	if sender == r.pid || sender == os.Getpid() || info.Code > 0 && !r.wasOwed(info) {
		return
	}
	// A signal to a process group looks like any other, so look for the program's copy.
	if s < firstRealTime && procfs.StatusOf(r.pid).Has("ShdPnd", s) {
		r.awaited[s] = true
		return
	}
	if !catchUp() {
		return
	}
	if twin, ok := r.delivered[s]; ok && twin.sender == sender && time.Since(twin.at) < twinWindow {
		delete(r.delivered, s)
		return
	}
	if info.Code < 0 && info.Code != SentByTkill {
		// This keeps the value that sigqueue sent.
		_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(r.pid), uintptr(s), uintptr(unsafe.Pointer(info)))
		return
	}
	_ = unix.Kill(r.pid, s)
}

// wasOwed reports whether a signal from the kernel came only to us, and would
// have gone to the program if that had been started directly.
func (r *Relay) wasOwed(info *Info) bool {
	self := os.Getpid()
	session, _ := unix.Getsid(self)
	group, _ := unix.Getpgid(r.pid)
	switch s := unix.Signal(info.Signal); {
	case info.Code != snapshot.CodeKernel:
		return false
	case s == unix.SIGALRM, session == self && (s == unix.SIGHUP || s == unix.SIGCONT):
		return true
	case isJobControl(s), s == unix.SIGINT, s == unix.SIGQUIT, s == unix.SIGWINCH, s == unix.SIGHUP:
		// The terminal signals a group. Had the program led ours, it could not have left it.
		return unix.Getpgrp() == self && group != self
	}
	return false
}

// NoteDelivery is told of each signal that the program is about to get.
func (r *Relay) NoteDelivery(info *Info) {
	s := unix.Signal(info.Signal)
	if !r.awaited[s] {
		r.delivered[s] = delivery{info.sender(), time.Now()}
	}
	delete(r.awaited, s)
	if (isJobControl(s) || s == unix.SIGSTOP) && info.sender() == r.pid && inForeground() {
		r.shellWaits = true
	}
}

// NoteStop is told the signal that has stopped the program, or 0 once it runs again.
func (r *Relay) NoteStop(s unix.Signal) {
	if s != r.stoppedBy {
		r.stoppedBy, r.stoppedAt = s, time.Now()
	}
}

// Follow stops us if it is time to, or returns how long until then.
// We stay awake if another process stopped only the program, since it will continue only the program.
func (r *Relay) Follow() time.Duration {
	if r.stoppedBy == 0 || !r.shellWaits {
		return math.MaxInt64
	}
	if left := settleTime - time.Since(r.stoppedAt); left > 0 {
		return left
	}
	r.shellWaits = false
	Raise(r.stoppedBy)
	return 0
}

func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
