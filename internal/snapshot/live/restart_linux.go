package live

import "golang.org/x/sys/unix"

// waitCalls lists the system calls that fail with EINTR whenever their thread is
// woken, where all others start again. Under ptrace a signal that the program
// ignores wakes it, and so does our own interruption.
type waitCalls struct {
	// number and result are indexes into the general registers.
	number, result int
	timeouts       map[int64]timeoutArgument
}

// timeoutArgument is the register that holds a call's timeout, and the value that means none.
type timeoutArgument struct {
	register int
	forever  int32
}

// These are epoll_wait, epoll_pwait, epoll_pwait2 and rt_sigtimedwait; then
// semtimedop on x86-64, and rt_sigtimedwait_time64 on i386.
var (
	amd64Waits = waitCalls{15, 10, map[int64]timeoutArgument{232: {7, -1}, 281: {7, -1}, 441: {7, 0}, 128: {12, 0}, 220: {7, 0}}}
	i386Waits  = waitCalls{11, 6, map[int64]timeoutArgument{256: {3, -1}, 319: {3, -1}, 441: {3, 0}, 177: {2, 0}, 421: {2, 0}}}
)

// restartWait makes such a call start again, unless a handler is to run. One
// with a timeout is left to fail: started again, it would end late.
func restartWait(tid int) {
	const restartUnlessHandled = -514 // ERESTARTNOHAND
	set, err := readGeneralSet(tid)
	if err != nil || set.waits == nil || set.word(set.waits.result) != -int64(unix.EINTR) {
		return
	}
	timeout, listed := set.waits.timeouts[set.word(set.waits.number)]
	if listed && int32(set.word(timeout.register)) == timeout.forever {
		set.setWord(set.waits.result, restartUnlessHandled)
		_ = set.write()
	}
}
