package report

import (
	"slices"

	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Inside is what a frame holds. Slots and the fields after it are on the
// function that owns the frame, not on the calls inlined into it.
type Inside struct {
	// Args and Locals are nil if they are not known, or were not asked for.
	Args   []explain.Value `json:"args,omitzero"`
	Locals []explain.Value `json:"locals,omitzero"`
	*Anatomy

	// atFault marks the frame whose instructions the text shows.
	atFault bool
	// startup marks a frame that main was called from. The text does not look inside it.
	startup bool
	// excerpt is the source that the page shows.
	excerpt []source.Line
}

// Anatomy is a frame as it lies on the stack.
type Anatomy struct {
	// Slots go from high addresses to low.
	Slots []Slot  `json:"slots,omitempty"`
	CFA   Address `json:"cfa,omitempty"`
	// FramePointer names the register that has the value FP, if the frame uses one.
	FramePointer string        `json:"frame_pointer,omitempty"`
	FP           Address       `json:"fp,omitempty"`
	Instructions []Instruction `json:"instructions,omitempty"`
}

// Slot is a stretch of a frame. See explain.Slot.
type Slot struct {
	Address     Address `json:"address"`
	Size        uint64  `json:"size"`
	Role        string  `json:"role"`
	Name        string  `json:"name,omitempty"`
	Type        string  `json:"type,omitempty"`
	Value       string  `json:"value,omitempty"`
	PointsAt    string  `json:"points_at,omitempty"`
	Target      Address `json:"-"`
	Note        string  `json:"note,omitempty"`
	Overwritten bool    `json:"overwritten"`
}

// Instruction is a line of disassembly.
type Instruction struct {
	Address Address `json:"address"`
	Text    string  `json:"text"`
	Line    int     `json:"line,omitempty"`
	Current bool    `json:"current,omitempty"`
}

// Region is a row of the memory map.
type Region struct {
	Start       Address `json:"start"`
	End         Address `json:"end"`
	Kind        string  `json:"kind"`
	Permissions string  `json:"permissions,omitempty"`
	Path        string  `json:"path,omitempty"`
	Thread      int     `json:"thread,omitempty"`
}

// NewAnatomy puts a frame's slots in the report's form.
func NewAnatomy(a explain.Anatomy) *Anatomy {
	anatomy := &Anatomy{CFA: Address(a.CFA), FramePointer: a.FramePointer, FP: Address(a.FP)}
	for _, s := range a.Slots {
		anatomy.Slots = append(anatomy.Slots, Slot{
			Address: Address(s.Address), Size: s.Size, Role: string(s.Role), Name: s.Name, Type: s.Type,
			Value: s.Value, PointsAt: s.PointsAt, Target: Address(s.Target), Note: s.Note, Overwritten: s.Overwritten,
		})
	}
	return anatomy
}

// The page looks inside this many of the first thread's frames, and shares as
// many again as pageBudget among the other threads, so that it stays small.
const (
	pageFrames = 256
	pageBudget = 1024
)

// lookInside adds values and anatomy to the report's frames.
func (b *builder) lookInside(r *Report, cause explain.Cause) {
	o, fault := b.options, cause.Frame
	asked := explain.NewInspector(b.snapshot, explain.Options{Locals: o.Locals, Contents: o.Locals || o.Anatomy})
	whole := explain.NewInspector(b.snapshot, explain.Options{Locals: true, Contents: true})
	asked.Prepare(b.stacks)
	if r.Crash != nil && cause.Pointer {
		if r.Crash.Variable = asked.Culprit(&b.stacks[0], cause); r.Crash.Variable != "" {
			r.Crash.Summary += cause.Naming(r.Crash.Variable)
		}
	}
	if cause.HandlerAborted {
		r.Crash.Summary += ", and its handler then aborted"
	}
	parallel.For(len(b.stacks), func(i int) {
		stack, thread := &b.stacks[i], &r.Threads[i]
		reader, pageReader, onPage := asked.Reader(stack), whole.Reader(stack), 0
		if o.Page {
			if onPage = pageFrames; i > 0 {
				onPage = min(max(pageBudget/len(b.stacks), 4), pageFrames)
			}
		}
		markStartup(thread.Frames)
		for index, chain := range chainsOf(thread.Frames) {
			if index < onPage {
				fillFrame(chain, pageReader, index, true, true)
			} else {
				fillFrame(chain, reader, index, o.Locals, o.Anatomy)
			}
			// After a jump to nowhere, the instruction to see is the call.
			owner := &chain[len(chain)-1]
			owner.atFault = i == 0 && (index == fault || index == fault+1 && stack.Frames[fault].Module == nil) || i > 0 && index == 0
			if o.Anatomy && owner.atFault || index < onPage {
				owner.Instructions = instructionsOf(asked, &stack.Frames[index])
			}
		}
	})
	if o.Anatomy || o.Page {
		for _, region := range asked.Regions() {
			r.Regions = append(r.Regions, Region{
				Address(region.Start), Address(region.End), string(region.Kind), region.Permissions, region.Path, region.Thread,
			})
		}
	}
}

func markStartup(frames []Frame) {
	for i := range slices.Backward(frames) {
		if frames[i].Function == "main" {
			for j := range frames[i+1:] {
				frames[i+1+j].startup = true
			}
			return
		}
	}
}

func fillFrame(chain []Frame, reader *explain.Reader, index int, locals, anatomy bool) {
	if values := reader.Variables(index); len(values) == len(chain) {
		for i := range chain {
			if chain[i].Args = values[i].Arguments; locals {
				chain[i].Locals = values[i].Locals
			}
		}
	}
	if anatomy {
		chain[len(chain)-1].Anatomy = NewAnatomy(reader.Anatomy(index))
	}
}

func instructionsOf(inspector *explain.Inspector, frame *unwind.Frame) (lines []Instruction) {
	for _, line := range inspector.Instructions(frame) {
		lines = append(lines, Instruction{Address(line.Address), line.Text, line.Line, line.Current})
	}
	return lines
}
