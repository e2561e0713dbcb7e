package blocking

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// behaviour is how a system call suffers when its thread is woken. signal(7) lists those that fail with EINTR.
type behaviour struct {
	// rest returns a call that goes on from a count, where alone the first would have.
	rest func(c call, done uint64) (next ptrace.Call, ok bool)
	// timeout is nil if the call never has one.
	timeout func(c call) timeout
}

// timeout is how long a call waits, or zero if there is no end to that, and how it fails then, if it does.
type timeout struct {
	after time.Duration
	errno unix.Errno
}

// behaviourOf returns false for a call that the kernel starts again by itself, or that never blocks.
func behaviourOf(c call) (behaviour, bool) {
	const receiving, sending = unix.SO_RCVTIMEO, unix.SO_SNDTIMEO
	word := c.arch.PointerSize
	switch c.Name {
	case "read", "readv":
		return behaviour{restOfRead, socketTimeout(receiving)}, true
	case "accept", "accept4":
		return behaviour{nil, socketTimeout(receiving)}, true
	case "recv", "recvfrom", "recvmsg":
		return behaviour{restOfReceive, socketTimeout(receiving)}, true
	case "recvmmsg", "recvmmsg_time64":
		return behaviour{restOfMessages, socketTimeout(receiving)}, true
	case "write", "writev":
		return behaviour{restOfWrite, socketTimeout(sending)}, true
	case "send", "sendto", "sendmsg":
		return behaviour{restOfSend, socketTimeout(sending)}, true
	case "sendmmsg":
		return behaviour{restOfMessages, socketTimeout(sending)}, true
	case "sendfile", "sendfile64":
		return behaviour{restOfSendfile, socketTimeout(sending)}, true
	case "splice":
		return behaviour{restOfSplice, spliceTimeout}, true
	case "connect":
		return behaviour{nil, connectTimeout}, true
	case "copy_file_range":
		return behaviour{func(c call, done uint64) (ptrace.Call, bool) { return c.without(done, 4) }, nil}, true
	case "getrandom":
		return behaviour{func(c call, done uint64) (ptrace.Call, bool) { return c.advanced(0, done).without(done, 1) }, nil}, true
	case "epoll_wait", "epoll_pwait":
		return behaviour{nil, func(c call) timeout {
			return timeout{after: time.Duration(max(int32(c.Arguments[3]), 0)) * time.Millisecond}
		}}, true
	case "epoll_pwait2":
		return behaviour{nil, timespecAt(3, 8, 0)}, true
	case "rt_sigtimedwait":
		return behaviour{nil, timespecAt(2, word, unix.EAGAIN)}, true
	case "rt_sigtimedwait_time64":
		return behaviour{nil, timespecAt(2, 8, unix.EAGAIN)}, true
	case "semop":
		return behaviour{}, true
	case "semtimedop":
		return behaviour{nil, timespecAt(3, word, unix.EAGAIN)}, true
	case "semtimedop_time64":
		return behaviour{nil, timespecAt(3, 8, unix.EAGAIN)}, true
	case "io_getevents":
		return behaviour{restOfEvents, timespecAt(4, word, 0)}, true
	case "io_uring_enter":
		return behaviour{restOfRing, ringTimeout}, true
	case "ioctl":
		return behaviour{}, c.Arguments[1] == unix.TCSBRK // tcdrain
	}
	return behaviour{}, false
}

// call is a system call of some thread.
type call struct {
	ptrace.Call
	tid  int
	arch *cpu.Arch
}

// unwrapped returns the call that a socketcall or an ipc stands for.
func (c call) unwrapped() call {
	const semop, semtimedop = 1, 4
	switch which := c.Arguments[0]; {
	case c.Name == "socketcall":
		name, count := snapshot.SocketCall(which)
		arguments := c.words(c.Arguments[1], count)
		if c.Call = (ptrace.Call{}); copy(c.Arguments[:], arguments) > 0 {
			c.Name = name
		}
	case c.Name == "ipc" && which == semop:
		c.Name = "semop"
	case c.Name == "ipc" && which == semtimedop:
		c.Name, c.Arguments[3] = "semtimedop", c.Arguments[5]
	}
	return c
}

// words reads an array of pointers or sizes, or returns nil.
func (c call) words(address uint64, count int) []uint64 {
	return c.numbers(address, count, c.arch.PointerSize)
}

func (c call) numbers(address uint64, count, size int) []uint64 {
	data := procfs.Memory(c.tid, c.arch.Untag(address), count*size)
	if data == nil {
		return nil
	}
	numbers, fields := make([]uint64, count), cursor.New(data, c.arch.Order)
	for i := range numbers {
		numbers[i] = fields.Uint(size)
	}
	return numbers
}

// filePath leads to the file whose descriptor is one of the arguments.
func (c call) filePath(argument int) string {
	return procfs.Path(c.tid, "fd/"+strconv.Itoa(int(int32(c.Arguments[argument]))))
}

// file describes that file. The result is zero if we may not know.
func (c call) file(argument int) (file unix.Stat_t) {
	_ = unix.Stat(c.filePath(argument), &file)
	return file
}

// is reports whether that file has one of some types.
func (c call) is(argument int, types ...uint32) bool {
	return slices.Contains(types, c.file(argument).Mode&unix.S_IFMT)
}

// protocol returns the kernel's name for that of the socket in the first argument.
func (c call) protocol() string {
	name := make([]byte, 32)
	_, _ = unix.Getxattr(c.filePath(0), "system.sockprotoname", name)
	return unix.ByteSliceToString(name)
}

// withFile calls use with a copy of that descriptor, if we may have one.
func (c call) withFile(argument int, use func(fd int)) {
	process, err := unix.PidfdOpen(procfs.StatusOf(c.tid).PID(), 0)
	if err != nil {
		return
	}
	defer unix.Close(process)
	if fd, err := unix.PidfdGetfd(process, int(int32(c.Arguments[argument])), 0); err == nil {
		use(fd)
		unix.Close(fd)
	}
}

// socketOption reads an option of a socket. The result is zero for any other file.
func socketOption[T any](c call, argument, option int, get func(fd, level, option int) (T, error)) (value T) {
	if c.is(argument, unix.S_IFSOCK) {
		c.withFile(argument, func(fd int) { value, _ = get(fd, unix.SOL_SOCKET, option) })
	}
	return value
}

// isStream reports whether the socket in the first argument carries bytes, and not messages.
func (c call) isStream() bool {
	protocol := c.protocol()
	// Before Linux 5.15 every local socket is "UNIX", and containers often forbid the other way to ask.
	return strings.Contains(protocol, "TCP") || protocol == "UNIX-STREAM" ||
		socketOption(c, 0, unix.SO_TYPE, unix.GetsockoptInt) == unix.SOCK_STREAM
}
