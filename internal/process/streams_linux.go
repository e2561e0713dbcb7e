package process

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/signals"
)

// writeAll waits for room even in a stream that is non-blocking.
func writeAll(file *os.File, data []byte) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A write to the terminal from the background would otherwise raise SIGTTOU for ever.
	defer signals.SetMask(signals.SetMask(signals.SetOf(unix.SIGTTOU)))
	fd := int(file.Fd())
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if errors.Is(err, unix.EAGAIN) {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "write", Path: file.Name(), Err: err}
		}
		data = data[max(n, 0):]
	}
	return nil
}

// enlarge makes room for more bytes in a pipe or a socket, as far as the system allows.
func enlarge(file *os.File, more int) {
	fd := file.Fd()
	if size, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size+more)
	} else if size, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF); err == nil {
		// A writer is woken only once its socket is three quarters empty.
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, 4*(size+more))
	}
}

// GiveUpDescriptors leaves the program as the only holder of those that it has inherited, but for standard
// error. When it closes one, the other end of a pipe then learns of that, and a lock is released.
func GiveUpDescriptors() {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(null)
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		// Go opens all of ours close-on-exec.
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 && fd != unix.Stderr {
			_ = unix.Dup3(null, fd, 0)
		}
	}
}

// Interrupt ends this process by SIGINT. A shell leaves its loop or script only if its command died so.
func Interrupt() { signals.Raise(unix.SIGINT) }
