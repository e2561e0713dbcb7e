// Package analyze makes the report of a snapshot: it walks each thread, names the frames,
// has the cause explained, and looks inside the frames as far as it was asked to.
package analyze

import (
	"encoding/hex"
	"slices"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// builder makes one report.
type builder struct {
	snapshot *snapshot.Snapshot
	options  Options
	given    []*module.Image
	stacks   []unwind.Stack
	inside   *anatomy.Process
	focus    focus
	// chains holds what is the same wherever a place is in a stack: at least one frame, the innermost call first.
	chains map[place][]report.Frame
	// used holds the modules that a frame is in, in order of appearance.
	used []*module.Module
}

// Build unwinds, symbolizes and explains a snapshot. The report shares no memory with it.
// given are the files that the user named, so that one that goes unused can be pointed out.
func Build(s *snapshot.Snapshot, options Options, given ...*module.Image) *report.Report {
	b := builder{snapshot: s, options: options, given: given, chains: map[place][]report.Frame{}}
	b.walk()
	b.symbolize()
	b.inside = anatomy.New(s)
	b.inside.Values.Prepare(b.stacks, depth{locals: options.Locals}.detail())
	diagnosis := diagnose.Of(s, b.stacks, b.inside)
	r := &report.Report{Version: report.Version, Arch: s.Arch.Name, Process: s.Process, Program: s.Program, Windows: s.System == system.Windows}
	r.PointerSize, r.ShowLocals, r.ShowAnatomy = s.Arch.PointerSize, options.Locals, options.Anatomy
	for _, register := range s.Arch.Display {
		r.RegisterOrder = append(r.RegisterOrder, s.Arch.RegisterNames[register])
	}
	r.Threads = make([]report.Thread, len(b.stacks))
	parallel.For(len(b.stacks), func(i int) { r.Threads[i] = b.thread(&b.stacks[i]) })
	b.addWaits(r, diagnosis)
	atFault := 0
	if cause := diagnosis.Cause; cause != nil {
		r.Crash, atFault = crashOf(cause), cause.Frame
	}
	var notes []string
	for _, note := range diagnosis.Notes {
		notes = append(notes, note.Sentence())
	}
	b.focus = b.findFocus(r)
	markFault(r, atFault)
	b.lookInside(r, atFault)
	thrownNotes := b.addFirstThrow(r, diagnosis.Cause)
	r.Modules = b.modules()
	b.addContext(r)
	r.Warnings = append([]string{}, slices.Concat(s.Warnings, notes, b.advice(r.Modules), b.quoteSources(r))...)
	r.Warnings = append(r.Warnings, slices.DeleteFunc(thrownNotes, func(note string) bool { return slices.Contains(r.Warnings, note) })...)
	b.focus.apply(&b, r)
	return r
}

func crashOf(cause *diagnose.Finding) *report.Crash {
	crash := &report.Crash{
		Thread: cause.Thread, Signal: cause.Signal, Kind: cause.Kind, Access: cause.Access,
		Summary: cause.Sentence(), Message: cause.Message, Variable: cause.Pointer.Name, Overflow: cause.Overflow,
	}
	if cause.Remark != nil {
		crash.Pointer = cause.Remark.Kind
	}
	if cause.HasAddress {
		crash.Address = new(report.Address(cause.Address))
	}
	return crash
}

// modules lists every module, but opens the files only of those that a frame is in.
func (b *builder) modules() []report.Module {
	modules := make([]report.Module, len(b.snapshot.Modules))
	for i, m := range b.snapshot.Modules {
		modules[i] = report.Module{Path: m.Path, Base: report.Address(m.Base), ID: hex.EncodeToString(m.ID), Version: m.Version, Main: m.Main}
		if m.Main || slices.Contains(b.used, m) {
			modules[i].Symbols = string(m.Image().Symbols().Kind)
		}
	}
	return modules
}
