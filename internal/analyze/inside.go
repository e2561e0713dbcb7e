package analyze

import (
	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// NewLayout puts a frame's slots in the report's form.
func NewLayout(a explain.Anatomy) report.Layout {
	layout := report.Layout{CFA: report.Address(a.CFA), FramePointer: a.FramePointer, FP: report.Address(a.FP)}
	for _, s := range a.Slots {
		layout.Slots = append(layout.Slots, report.Slot{
			Address: report.Address(s.Address), Size: s.Size, Role: string(s.Role), Name: s.Name, Type: s.Type,
			Value: s.Value, PointsAt: s.PointsAt, Target: report.Address(s.Target), Note: s.Note, Overwritten: s.Overwritten,
		})
	}
	return layout
}

// The page looks inside this many of the first thread's frames, and shares as
// many again as pageBudget among the other threads, so that it stays small.
const (
	pageFrames = 256
	pageBudget = 1024
)

// lookInside adds values and anatomy to the report's frames.
func (b *builder) lookInside(r *report.Report, cause explain.Cause) {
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
		for index, chain := range chainsOf(thread.Frames) {
			if index < onPage {
				fillFrame(chain, pageReader, index, true, true)
			} else {
				fillFrame(chain, reader, index, o.Locals, o.Anatomy)
			}
			// After a jump to nowhere, the instruction to see is the call.
			owner := &chain[len(chain)-1]
			stopped := i == 0 && (index == fault || index == fault+1 && stack.Frames[fault].Module == nil) || i > 0 && index == 0
			if o.Anatomy && stopped || index < onPage {
				owner.Instructions, owner.Stopped = instructionsOf(asked, &stack.Frames[index]), stopped
			}
		}
	})
	if o.Anatomy || o.Page {
		for _, region := range asked.Regions() {
			r.Regions = append(r.Regions, report.Region{
				Start: report.Address(region.Start), End: report.Address(region.End), Kind: string(region.Kind),
				Permissions: region.Permissions, Path: region.Path, Thread: region.Thread,
			})
		}
	}
}

func fillFrame(chain []report.Frame, reader *explain.Reader, index int, locals, anatomy bool) {
	if values := reader.Variables(index); len(values) == len(chain) {
		for i := range chain {
			if chain[i].Args = values[i].Arguments; locals {
				chain[i].Locals = values[i].Locals
			}
		}
	}
	if anatomy {
		owner := &chain[len(chain)-1]
		owner.Layout, owner.Anatomy = NewLayout(reader.Anatomy(index)), &owner.Layout //nolint:staticcheck // Programs that test it keep working.
	}
}

func instructionsOf(inspector *explain.Inspector, frame *unwind.Frame) (lines []report.Instruction) {
	for _, line := range inspector.Instructions(frame) {
		lines = append(lines, report.Instruction{Address: report.Address(line.Address), Text: line.Text, Line: line.Line, Current: line.Current})
	}
	return lines
}
