package shadow

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// CallersOf returns a walk in the form of Program.Returns.
func CallersOf(s *snapshot.Snapshot, stack *unwind.Stack) []uint64 {
	var callers []uint64
	for _, f := range stack.Frames[1:] {
		if f.FoundBy != unwind.TailCall && !IsTrampoline(s, f.PC.Address()) {
			callers = append(callers, f.PC.Address())
		}
	}
	return callers
}

// IsTrampoline reports whether a signal handler returns to an address, which no call left.
func IsTrampoline(s *snapshot.Snapshot, address uint64) bool {
	_, ok := s.Arch.Linux.SignalReturn(snapshot.Read(s, address, cpu.MaxTrampolineSize), 0)
	return ok
}

// IsPartOf reports whether a stack is the true one, with at most some frames missing.
func IsPartOf(stack, truth []uint64) bool {
	for _, address := range truth {
		if len(stack) > 0 && stack[0] == address {
			stack = stack[1:]
		}
	}
	return len(stack) == 0
}
