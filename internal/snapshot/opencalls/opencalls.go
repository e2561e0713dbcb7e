// Package opencalls reads the stack of open calls that the C runtime keeps for
// each thread while it records. That lies apart from the machine's stack, so an
// overflow leaves it whole. runtime/src/trace/state.h lays it out.
package opencalls

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

const (
	// Mark starts the runtime's btt_root, and names this layout. It is in the data of whatever links the runtime.
	Mark = "\x89backtrail-1\r\n\x1a\x00"
	// callWords is the size of a call.
	callWords  = 6
	maxThreads = 1 << 20
	maxCalls   = 1 << 24
	// maxData bounds the search of one segment.
	maxData = 256 << 20
)

// Call is one call of an instrumented function that has a frame of its own.
// Its addresses are the process's, as the program holds them: one in Thumb code is odd.
type Call struct {
	// Function is the callee's address. A clone has that of its original.
	Function uint64
	// Inside is a return address in the callee's own code: that of its entry hook.
	Inside uint64
	// Return is its return address, and Slot where the stack held that.
	Return, Slot uint64
	// SP is the callee's stack pointer after its prologue.
	SP uint64
}

// Stack is one thread's calls.
type Stack struct {
	// Open is innermost first. After a longjmp or an exception it may start with
	// dead calls, until the next hook runs; their Slot is below the stack pointer.
	Open []Call
	// Returned is the last callee of Open[0], if it had one. The exit hook runs
	// before the return, so this is the function that a wild return came from, or
	// whose canary failed.
	Returned *Call
}

// Of returns a thread's calls: none, unless the program was recording.
func Of(s *snapshot.Snapshot, thread *snapshot.Thread) Stack {
	word := uint64(s.Arch.PointerSize)
	pointer := func(address, index uint64) uint64 {
		value, _ := s.Pointer(address + index*word)
		return value
	}
	at := firstThread(s)
	for range maxThreads {
		if at == 0 {
			break
		}
		if pointer(at, 1) == uint64(thread.ID) {
			return read(s, pointer(at, 3), pointer(pointer(at, 2), 0))
		}
		at = pointer(at, 0)
	}
	return Stack{}
}

// firstThread finds the root by its mark, and by the pointer to itself that follows while it is in use.
func firstThread(s *snapshot.Snapshot) uint64 {
	if s.System == system.Windows {
		return 0
	}
	for _, m := range s.Modules {
		for _, segment := range m.Image().Segments {
			if !segment.Writable {
				continue
			}
			start, data := segment.Address+m.Bias, segment.Data
			if len(data) == 0 {
				data = snapshot.Read(s, start, int(min(segment.Size, maxData)))
			}
			if i := bytes.Index(data, []byte(Mark)); i >= 0 {
				fields := start + uint64(i+len(Mark))
				if self, _ := s.Pointer(fields); self == start+uint64(i) {
					first, _ := s.Pointer(fields + uint64(s.Arch.PointerSize))
					return first
				}
			}
		}
	}
	return 0
}

// read reads the calls above bottom, up to top and one beyond.
func read(s *snapshot.Snapshot, bottom, top uint64) Stack {
	size := uint64(callWords * s.Arch.PointerSize)
	depth := (top - bottom) / size
	if bottom == 0 || top < bottom || (top-bottom)%size != 0 || depth > maxCalls {
		return Stack{}
	}
	c := cursor.New(snapshot.Read(s, bottom+size, int((depth+1)*size)), s.Arch.Order)
	var calls []Call
	var stack Stack
	for i := uint64(0); i <= depth && c.Err() == nil; i++ {
		call := readCall(&c, s.Arch)
		switch {
		case call.Function == 0, len(calls) > 0 && calls[len(calls)-1].Slot == call.Slot: // None, or inlined.
		case i == depth:
			stack.Returned = &call
		default:
			calls = append(calls, call)
		}
	}
	if c.Err() != nil {
		return Stack{}
	}
	for i := range calls {
		stack.Open = append(stack.Open, calls[len(calls)-1-i])
	}
	return stack
}

func readCall(c *cursor.Cursor, arch *cpu.Arch) Call {
	size := arch.PointerSize
	call := Call{Function: c.Uint(size), Return: c.Uint(size), Inside: c.Uint(size), SP: c.Uint(size), Slot: c.Uint(size)}
	c.Skip(uint64(size))
	return call
}
