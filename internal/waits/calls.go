package waits

import (
	"strings"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// maxDescriptors bounds the descriptors that are listed for one call of poll or select. It is the size of an fd_set.
const maxDescriptors = 1024

// readCall finds what a thread waits for from its system call.
func (f *finder) readCall(t *Thread, stack *unwind.Stack) {
	blocked, known := f.CallOf(stack.Thread)
	if blocked == nil {
		if known {
			t.State = report.StateRunning
		}
		return
	}
	call := f.unwrap(*blocked)
	t.State, t.Call = report.StateWaiting, strings.TrimPrefix(strings.TrimSuffix(call.Name, "_time64"), "_new")
	switch arguments := call.Arguments; t.Call {
	case "futex":
		f.readFutex(t, stack, futexOf(call))
	case "nanosleep", "clock_nanosleep":
		t.Kind, t.Timed = report.WaitSleep, true
	case "pause", "rt_sigsuspend":
		t.Kind = report.WaitSleep
	case "rt_sigtimedwait":
		t.Kind, t.Timed = report.WaitSleep, arguments[2] != 0
	case "wait4", "waitid", "waitpid":
		t.Kind = report.WaitChild
	case "semop":
		t.Kind = report.WaitSemaphore
	case "semtimedop":
		t.Kind, t.Timed = report.WaitSemaphore, arguments[3] != 0
	case "poll":
		f.waitForAny(t, f.polled(arguments), int32(arguments[2]) >= 0)
	case "ppoll":
		f.waitForAny(t, f.polled(arguments), arguments[2] != 0)
	case "select", "pselect6":
		f.waitForAny(t, f.selected(arguments), arguments[4] != 0)
	case "epoll_wait", "epoll_pwait":
		f.waitForFirst(t, call)
		t.Timed = int32(arguments[3]) >= 0 && !call.LostFourth
	case "epoll_pwait2":
		f.waitForFirst(t, call)
		t.Timed = arguments[3] != 0
	case "read", "readv", "pread64", "write", "writev", "pwrite64", "sendfile", "sendfile64", "fsync", "fdatasync", "flock",
		"fcntl", "fcntl64", "ioctl", "accept", "accept4", "connect", "recv", "recvfrom", "recvmsg", "recvmmsg",
		"send", "sendto", "sendmsg", "sendmmsg", "mq_timedreceive", "mq_timedsend", "io_uring_enter":
		f.waitForFirst(t, call)
	case "open", "openat", "splice", "copy_file_range", "io_getevents", "msgrcv", "msgsnd", "socketcall":
		t.Kind = report.WaitIO
	}
}

// unwrap returns the call that another one stands for.
func (f *finder) unwrap(call snapshot.Call) snapshot.Call {
	switch call.Name {
	case snapshot.Resumed:
		call.Name = f.resumedName(call)
	case "socketcall":
		if name, _ := snapshot.SocketCall(call.Arguments[0]); name != "" {
			descriptor, ok := f.Pointer(call.Arguments[1])
			return snapshot.Call{Name: name, Arguments: [6]uint64{descriptor}, LostFirst: !ok}
		}
	}
	return call
}

// resumedName tells by their arguments between the calls that the kernel resumes.
func (f *finder) resumedName(call snapshot.Call) string {
	const clocks = 16
	isPointer := func(argument int) bool { return len(f.View(call.Arguments[argument])) > 0 }
	futex, second := futexOf(call), call.Arguments[1]
	switch {
	case !isPointer(0) && call.Arguments[0] < clocks && second <= 1 && isPointer(2):
		return "clock_nanosleep"
	case call.Arguments[0] == 0 && second == 0:
		return "poll"
	case !isPointer(0):
		return ""
	case futex.isWait() && second < futexFlagsEnd && (futex.isPrivate() || isPointer(3) && f.word(futex.address) == futex.expected):
		return "futex"
	case second == 0 || isPointer(1):
		return "nanosleep"
	case second <= maxDescriptors:
		return "poll"
	}
	return ""
}

func (f *finder) waitForFirst(t *Thread, call snapshot.Call) {
	if t.Kind = report.WaitIO; !call.LostFirst {
		f.waitForAny(t, []int{int(int32(call.Arguments[0]))}, false)
	}
}

// waitForAny takes nil for descriptors that are not known. A wait for none at all is a way to sleep.
func (f *finder) waitForAny(t *Thread, descriptors []int, timed bool) {
	if t.Kind, t.Timed = report.WaitIO, timed; descriptors != nil && len(descriptors) == 0 {
		t.Kind = report.WaitSleep
	}
	for _, number := range descriptors {
		descriptor := report.Descriptor{Number: number}
		if f.Live.Describe != nil {
			descriptor.Name = f.Live.Describe(number)
		}
		t.Descriptors = append(t.Descriptors, descriptor)
	}
	if len(t.Descriptors) == 1 {
		t.Name = t.Descriptors[0].Name
	}
}

// polled reads an array of struct pollfd.
func (f *finder) polled(arguments [6]uint64) []int {
	descriptors, words := []int{}, make([]uint32, 2*min(arguments[1], maxDescriptors))
	if !f.words(arguments[0], words) {
		return nil
	}
	for i := 0; i < len(words); i += 2 {
		if descriptor := int32(words[i]); descriptor >= 0 {
			descriptors = append(descriptors, int(descriptor))
		}
	}
	return descriptors
}

// selected reads three fd_sets.
func (f *finder) selected(arguments [6]uint64) []int {
	descriptors, size := []int{}, f.Arch.PointerSize
	for first, count := 0, min(int(int32(arguments[0])), maxDescriptors); first < count; first += 8 * size {
		var union uint64
		for _, set := range arguments[1:4] {
			bits, ok := f.Pointer(set + uint64(first/8))
			if union |= bits; set != 0 && !ok {
				return nil
			}
		}
		for bit := range min(8*size, count-first) {
			if union>>bit&1 != 0 {
				descriptors = append(descriptors, first+bit)
			}
		}
	}
	return descriptors
}
