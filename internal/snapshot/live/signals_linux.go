package live

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxSignal     = 64
	signalSetSize = maxSignal / 8
	// firstRealTime is the kernel's SIGRTMIN. Signals from there on are queued, not merged.
	firstRealTime = 32
	// recordSize is how much of a siginfo goes through the inbox. The assembly knows it too.
	recordSize = 32
)

// signalSet has bit 0 for signal 1.
type signalSet uint64

// sigaction is the kernel's, on all four CPUs.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     [2]uint32
}

// inboxHandler is the address of a signal handler, in assembly, that writes its
// siginfo to inboxPipe. os/signal does not tell who sent a signal.
var (
	inboxHandler uintptr
	inboxPipe    int32 //nolint:unused // The assembly reads it.
)

// goSignals are those that Go needs for its own faults. When a process sends one, os/signal tells.
var goSignals = []os.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS, unix.SIGPIPE}

// ownSignals cannot be caught, or are the Go runtime's means of preemption, profiling and setuid.
var ownSignals = []os.Signal{unix.SIGKILL, unix.SIGSTOP, unix.SIGURG, unix.SIGPROF, unix.Signal(32), unix.Signal(33)}

// inbox receives every signal that this process is sent. Since SIGCHLD is among
// them, it is all that a watcher has to wait for.
type inbox struct {
	pipe     [2]int
	replaced map[unix.Signal]sigaction
	fromGo   chan os.Signal
	passing  sync.WaitGroup
}

func openInbox() (*inbox, error) {
	in := &inbox{replaced: map[unix.Signal]sigaction{}, fromGo: make(chan os.Signal, len(goSignals))}
	if err := unix.Pipe2(in.pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	// This is room for 32,768 signals, which come while a report is written. Less would do.
	_, _ = unix.FcntlInt(uintptr(in.pipe[1]), unix.F_SETPIPE_SZ, 1<<20)
	inboxPipe = int32(in.pipe[1])
	// Go's own action has the flags and the return path that its threads need.
	action := swapAction(unix.SIGURG, nil)
	action.handler = inboxHandler
	for s := unix.Signal(1); s <= maxSignal; s++ {
		if !slices.Contains(goSignals, os.Signal(s)) && !slices.Contains(ownSignals, os.Signal(s)) {
			in.replaced[s] = swapAction(s, &action)
		}
	}
	signal.Notify(in.fromGo, goSignals...)
	in.passing.Go(func() {
		for s := range in.fromGo {
			// A broken pipe is ours, and must only not kill us.
			if s != unix.SIGPIPE {
				in.post(s.(unix.Signal))
			}
		}
	})
	return in, nil
}

// post adds a signal from an unknown sender.
func (in *inbox) post(s unix.Signal) {
	info := siginfo{signal: int32(s)}
	_, _ = unix.Write(in.pipe[1], info.bytes()[:recordSize])
}

// receive returns the signals that have come, waiting for one if there is none. A negative wait has no end.
func (in *inbox) receive(wait time.Duration) []siginfo {
	var timeout *unix.Timespec
	if wait >= 0 {
		timeout = new(unix.NsecToTimespec(int64(wait)))
	}
	_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(in.pipe[0]), Events: unix.POLLIN}}, timeout, nil)
	var infos []siginfo
	var records [64 * recordSize]byte
	for n := len(records); n == len(records); {
		n, _ = unix.Read(in.pipe[0], records[:])
		for record := range slices.Chunk(records[:max(n, 0)], recordSize) {
			var info siginfo
			if copy(info.bytes(), record); info.signal != int32(unix.SIGCHLD) {
				infos = append(infos, info)
			}
		}
	}
	return infos
}

// unattended runs work during which nobody reads the inbox. If that takes long,
// as a download may, Ctrl-C ends this process as it would any other.
func (in *inbox) unattended(work func()) {
	// A write to the terminal from the background would otherwise raise SIGTTOU for ever.
	defer setMask(setMask(1 << (unix.SIGTTOU - 1)))
	ours := make(chan sigaction, 1)
	timer := time.AfterFunc(time.Second, func() { ours <- swapAction(unix.SIGINT, new(in.replaced[unix.SIGINT])) })
	defer func() {
		if !timer.Stop() {
			swapAction(unix.SIGINT, new(<-ours))
		}
	}()
	work()
}

func (in *inbox) close() {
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

// suspend stops this process by a signal, and returns when it is continued.
func suspend(s unix.Signal) {
	previous := swapAction(s, &sigaction{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), s)
	swapAction(s, &previous)
}

// swapAction returns a signal's action, and sets another unless that is nil.
func swapAction(s unix.Signal, action *sigaction) (previous sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&previous)), signalSetSize, 0, 0)
	return previous
}

// setMask sets the signals that this thread blocks.
func setMask(mask signalSet) (previous signalSet) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
		uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&previous)), signalSetSize, 0, 0)
	return previous
}
