package snapshot

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Task is what Linux tells of a thread, beside its registers. What a source does not give is zero.
type Task struct {
	// Asleep is the system call that the kernel showed the thread to be sleeping in.
	Asleep *Call
	// Awake means that the kernel showed it to be running, and would give no registers.
	Awake bool
	// InnerID is the thread's ID as its own process knows it. It differs in a PID namespace.
	InnerID int
	// CPUShare is how much of one CPU it had just before the snapshot, from 0 to 1.
	CPUShare float64

	// number is that of the call by which it last entered the kernel, if numbered. It is negative after an interrupt.
	number   int64
	numbered bool
}

// Call is a system call.
type Call struct {
	// Name is empty if the CPU's table lacks it, and [Resumed] if the kernel no longer tells.
	Name      string
	Arguments [6]uint64
	// LostFirst means that the call's result has overwritten its first argument.
	LostFirst bool
	// LostFourth means the same of the fourth, which is then zero. HasDeadline may still tell that the call has a timeout.
	LostFourth, HasDeadline bool
}

// Resumed is the call by which Linux goes on with a timed wait that a stop broke off. The first call's arguments remain.
const Resumed = "restart_syscall"

// Live asks a process that still exists for what a snapshot does not hold. Any of its functions may be nil.
type Live struct {
	// Describe says what a file descriptor leads to, or nothing.
	Describe func(descriptor int) string
	// Exists reports whether a thread of any process has an ID, as this process would know it.
	Exists func(id int) bool
	// Recheck is set if the snapshot is not of one instant. It reports whether there is an instant at which
	// some threads all wait as the snapshot shows, and a test of the memory of that instant holds.
	Recheck func(threads []*Thread, holds func(now Memory) bool) bool
}

// NoteEntry keeps how the thread entered the kernel, where its NT_PRSTATUS register set says so.
func (t *Task) NoteEntry(arch *cpu.Arch, set []byte) {
	if word := arch.Tracing.NumberWord; word != 0 {
		c := cursor.At(set, arch.Order, uint64(word*arch.PointerSize))
		t.number = c.Int(arch.PointerSize)
		t.numbered = c.Err() == nil
	}
}

// resumesWithTimeLeft is ERESTART_RESTARTBLOCK.
const resumesWithTimeLeft = -516

// IsInterruption knows the results of a call that was still waiting when its thread was stopped:
// EINTR, and the kernel's own ERESTART codes. See <linux/errno.h>.
func IsInterruption(result int64) bool {
	return slices.Contains([]int64{-4, -512, -513, -514, resumesWithTimeLeft}, result)
}

// CallOf returns the Linux system call that a thread is blocked in, or nil if it is running. It fails if that cannot be told.
func (s *Snapshot) CallOf(t *Thread) (call *Call, known bool) {
	if t.Task.Asleep != nil || t.Task.Awake {
		return t.Task.Asleep, true
	}
	arch := s.Arch
	number := int64(t.Registers.Value(arch.Linux.CallNumber))
	result := arch.SystemCallResult(&t.Registers)
	interrupted := IsInterruption(result)
	if t.Task.numbered && t.Task.number >= 0 && !s.Emulated {
		if call = s.callIn(t, t.Task.number); interrupted || call.isCutShort(result) {
			return call, true
		}
		return nil, true
	}
	at, after, known := s.isByCall(t)
	switch {
	case at, after && s.Emulated:
		// Some CPUs' kernels step back to the instruction before they stop a thread, ready to repeat it.
		return s.callIn(t, number), true
	case interrupted && arch.Tracing.Flagged != nil && (after || t.Registers.Value(arch.Tracing.Flagged.FailedNumber) != 0):
		call = s.callIn(t, int64(arch.FlaggedCallNumber(&t.Registers, s.Pointer)))
		call.Arguments[3], call.LostFourth, call.HasDeadline = 0, true, result == resumesWithTimeLeft
	case !after || !interrupted || t.Task.numbered:
		return nil, known || t.Task.numbered
	case arch.Linux.CallNumber == arch.Linux.CallResult:
		call = s.callIn(t, -1)
		call.Name = Resumed
	default:
		call = s.callIn(t, number)
		call.LostFirst = arch.Linux.CallResult == arch.Tracing.CallArguments[0]
	}
	return call, true
}

func (s *Snapshot) callIn(t *Thread, number int64) *Call {
	return &Call{Name: s.Arch.Tracing.CallName(number), Arguments: s.Arch.SystemCallArguments(&t.Registers, s.Pointer)}
}

// isCutShort recognizes a write that was waiting for room. When it is stopped, it returns what it has done so far.
func (c *Call) isCutShort(result int64) bool {
	return (c.Name == "write" || c.Name == "send" || c.Name == "sendto") && result > 0 && uint64(result) < c.Arguments[2]
}

// isByCall reports whether a thread stands at, or just after, the instruction that makes a system call.
func (s *Snapshot) isByCall(t *Thread) (at, after, known bool) {
	mode := cpu.Standard
	if t.Registers.Value(s.Arch.Flags)&s.Arch.ModeFlag != 0 {
		mode = cpu.Compact
	}
	pc, ok := t.Registers.Get(s.Arch.PC)
	if !ok || int(mode) >= len(s.Arch.Tracing.CallInstructions) {
		return false, false, false
	}
	instruction := s.Arch.Tracing.CallInstructions[mode]
	here, before := Read(s, pc, len(instruction)), Read(s, pc-uint64(len(instruction)), len(instruction))
	return string(here) == instruction, string(before) == instruction, len(here) > 0
}

// socketCalls names the calls of <linux/net.h>, with how many arguments each has.
var socketCalls = [...]struct {
	name      string
	arguments int
}{
	3: {"connect", 3}, 5: {"accept", 3}, 9: {"send", 4}, 10: {"recv", 4}, 11: {"sendto", 6}, 12: {"recvfrom", 6},
	16: {"sendmsg", 3}, 17: {"recvmsg", 3}, 18: {"accept4", 4}, 19: {"recvmmsg", 5}, 20: {"sendmmsg", 4},
}

// SocketCall returns the call that the first argument of socketcall stands for, if it can block.
func SocketCall(which uint64) (name string, arguments int) {
	if which >= uint64(len(socketCalls)) {
		return "", 0
	}
	return socketCalls[which].name, socketCalls[which].arguments
}
