package explain

import (
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/internal/value/culprit"
)

// Options says how far to look into frames.
type Options struct {
	// Locals adds the variables in scope to the arguments.
	Locals bool
	// Contents allows what memory holds beyond scalars and pointers: strings, arrays and structs.
	Contents bool
	// Stepping shows what a variable's slot holds even before the prologue has filled it.
	Stepping bool
}

// Inspector looks into the frames of one snapshot. It is safe for concurrent use.
type Inspector struct {
	snap        *snapshot.Snapshot
	options     Options
	process     *value.Process
	stackOwners func() map[*snapshot.Region]*snapshot.Thread
	// listings maps a cpu.PC to its []Instruction.
	listings sync.Map
}

// NewInspector returns an inspector, which reads nothing until it is asked.
func NewInspector(snap *snapshot.Snapshot, options Options) *Inspector {
	in := &Inspector{snap: snap, options: options, process: value.NewProcess(snap)}
	in.stackOwners = sync.OnceValue(in.findStackOwners)
	return in
}

func (in *Inspector) detail() debuginfo.Detail {
	if in.options.Locals {
		return debuginfo.Locals
	}
	return debuginfo.Arguments
}

// Prepare reads, on all cores, the scopes that Variables will need for some stacks.
func (in *Inspector) Prepare(stacks []unwind.Stack) { in.process.Prepare(stacks, in.detail()) }

// Reader reads the frames of one stack, for one goroutine.
type Reader struct {
	*Inspector
	stack  *unwind.Stack
	values *value.Stack
	// frame is the one whose slots are being read.
	frame   *value.Frame
	layouts []*layout
	// byAddress holds the indexes of the frames in order of their CFAs.
	byAddress []int
}

// Reader returns a reader of a stack's frames.
func (in *Inspector) Reader(stack *unwind.Stack) *Reader {
	return &Reader{Inspector: in, stack: stack, values: in.process.Stack(stack)}
}

// Variables returns those of a frame. See value.Frame.Variables.
func (r *Reader) Variables(index int) []value.Variables {
	return r.values.Frame(index, r.detail()).Variables(r.options.Contents)
}

// Culprit returns the pointer that a fault went through, as the source would write it, or nothing if that cannot be told.
func (in *Inspector) Culprit(stack *unwind.Stack, cause Cause) string {
	index := cause.Frame
	if cause.Kind == BadJump {
		index++
	}
	if cause.Kind != NullDereference && cause.Kind != BadAccess && cause.Kind != BadJump || index >= len(stack.Frames) {
		return ""
	}
	through, after := in.leadUp(&stack.Frames[index])
	switch trail, ok := culprit.NewTrail(in.snap, in.process.Stack(stack).Frame(index, debuginfo.Locals), through, after); {
	case !ok:
		return ""
	case cause.Kind == BadJump:
		return trail.Called(stack.Frames[cause.Frame].State.Registers)
	default:
		return trail.Accessed(culprit.Fault{Address: cause.Address, HasAddress: cause.HasAddress, Null: cause.Kind == NullDereference})
	}
}

// Naming returns the words that end the summary, to name the pointer at fault.
func (c Cause) Naming(pointer string) string {
	if strings.HasSuffix(c.Summary, "pointer") {
		return ", `" + pointer + "`"
	}
	return ", through `" + pointer + "`"
}
