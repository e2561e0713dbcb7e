package signals

import (
	"math"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// recordSize is how much of a siginfo goes through the inbox. The assembly knows it too.
const recordSize = 32

// inboxHandler is the address of a signal handler, in assembly, that writes its
// siginfo to inboxPipe. os/signal does not tell who sent a signal.
var (
	inboxHandler uintptr
	inboxPipe    int32 = -1 //nolint:unused // The assembly reads it.
)

func inboxAction() Action {
	// Go's own action has the flags and the return path that its threads need.
	action := swapAction(unix.SIGURG, nil)
	action.Handler = inboxHandler
	return action
}

// goSignals are those that Go needs for its own faults. When a process sends one, os/signal tells.
var goSignals = []os.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS, unix.SIGPIPE}

// ownSignals cannot be caught, or are the Go runtime's means of preemption, profiling and setuid.
var ownSignals = []os.Signal{unix.SIGKILL, unix.SIGSTOP, unix.SIGURG, unix.SIGPROF, unix.Signal(32), unix.Signal(33)}

// Inbox receives every signal that this process is sent. Since SIGCHLD is among
// them, it is all that a watcher has to wait for.
type Inbox struct {
	pipe     [2]int
	replaced map[unix.Signal]Action
	fromGo   chan os.Signal
	passing  sync.WaitGroup
}

// OpenInbox takes signals from Go, until Close.
func OpenInbox() (*Inbox, error) {
	in := &Inbox{replaced: map[unix.Signal]Action{}, fromGo: make(chan os.Signal, len(goSignals))}
	if err := unix.Pipe2(in.pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	// This is room for 32,768 signals, which come while a report is written. Less would do.
	_, _ = unix.FcntlInt(uintptr(in.pipe[1]), unix.F_SETPIPE_SZ, 1<<20)
	inboxPipe = int32(in.pipe[1])
	action := inboxAction()
	for s := unix.Signal(1); s <= Max; s++ {
		if !slices.Contains(goSignals, os.Signal(s)) && !slices.Contains(ownSignals, os.Signal(s)) {
			in.replaced[s] = swapAction(s, &action)
		}
	}
	signal.Notify(in.fromGo, goSignals...)
	in.passing.Go(func() {
		for s := range in.fromGo {
			// SIGPIPE comes of our own writes. It is caught so that it does not kill us, and is not passed on.
			if s != unix.SIGPIPE {
				in.Post(s.(unix.Signal))
			}
		}
	})
	return in, nil
}

// Post adds a signal from an unknown sender.
func (in *Inbox) Post(s unix.Signal) {
	info := Info{Signal: int32(s)}
	_, _ = unix.Write(in.pipe[1], info.Bytes()[:recordSize])
}

// Receive returns the signals that have come, waiting for one if there is none.
func (in *Inbox) Receive(wait time.Duration) []Info {
	// A 32-bit timespec holds 68 years.
	timeout := new(unix.NsecToTimespec(int64(min(max(wait, 0), math.MaxInt32*time.Second))))
	_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(in.pipe[0]), Events: unix.POLLIN}}, timeout, nil)
	var infos []Info
	var records [64 * recordSize]byte
	for n := len(records); n == len(records); {
		n, _ = unix.Read(in.pipe[0], records[:])
		for record := range slices.Chunk(records[:max(n, 0)], recordSize) {
			var info Info
			if copy(info.Bytes(), record); info.Signal != int32(unix.SIGCHLD) {
				infos = append(infos, info)
			}
		}
	}
	return infos
}

// Unattended runs work during which nobody reads the inbox. If that takes long,
// as a download may, Ctrl-C ends this process as it would any other.
func (in *Inbox) Unattended(work func()) {
	// A progress bar would otherwise raise SIGTTOU for ever, if we are in the background.
	defer SetMask(SetMask(SetOf(unix.SIGTTOU)))
	ours := make(chan Action, 1)
	timer := time.AfterFunc(time.Second, func() { ours <- swapAction(unix.SIGINT, new(in.replaced[unix.SIGINT])) })
	defer func() {
		if !timer.Stop() {
			swapAction(unix.SIGINT, new(<-ours))
		}
	}()
	work()
}

// Close gives signals back to Go.
func (in *Inbox) Close() {
	signal.Stop(in.fromGo)
	close(in.fromGo)
	in.passing.Wait()
	for s, action := range in.replaced {
		swapAction(s, &action)
	}
	inboxPipe = -1
	unix.Close(in.pipe[0])
	unix.Close(in.pipe[1])
}
