// Package anatomy says what each part of a process is for: the slots of a frame,
// the regions of the memory map, and the instructions around a pc.
package anatomy

import (
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/report"
)

// Process is what the stacks of one snapshot share. It is safe for concurrent use.
type Process struct {
	Values *value.Process
	// Stepping shows each word as it is: even a variable that the prologue has yet to fill, and a run of equal ones.
	Stepping bool
	// Shorten gives the name by which a function is mentioned.
	Shorten func(function string) string

	snap        *snapshot.Snapshot
	stackOwners func() map[*snapshot.Region]*snapshot.Thread
	listings    parallel.Memo[cpu.PC, []report.Instruction]
}

// New returns a process, which reads nothing until it is asked.
func New(snap *snapshot.Snapshot) *Process {
	p := &Process{snap: snap, Values: value.NewProcess(snap), Shorten: names.Short}
	p.stackOwners = sync.OnceValue(p.findStackOwners)
	return p
}

// Stack is one thread's frames, for one goroutine.
type Stack struct {
	*Process
	Values *value.Stack

	stack *unwind.Stack
	// known holds the frames that have been laid out.
	known map[int]*frame
	// byAddress holds the indexes of the frames in order of their CFAs.
	byAddress []int
}

// Stack returns the way into a thread's frames, with the damage that they show at this point.
func (p *Process) Stack(stack *unwind.Stack) *Stack {
	return &Stack{Process: p, Values: p.Values.Stack(stack), stack: stack}
}

// frame is a frame with the slots whose purpose is known.
type frame struct {
	*value.Frame
	of   *Stack
	snap *snapshot.Snapshot
	// slots go from high addresses to low.
	slots []Slot
	// extent covers the frame, and its arguments on the stack. It is empty if the frame's place is unknown.
	extent span
}

func (s *Stack) frame(index int) *frame {
	if s.known == nil {
		s.known = map[int]*frame{}
	}
	if s.known[index] == nil {
		s.known[index] = &frame{Frame: s.Values.Frame(index, debuginfo.WholeFrame), of: s, snap: s.snap}
		s.known[index].findSlots()
	}
	return s.known[index]
}

// span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) holds(address uint64) bool { return address >= s.start && address < s.end }
