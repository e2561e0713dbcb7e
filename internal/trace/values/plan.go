package values

import (
	"slices"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/module"
)

// maxArguments bounds those that are recorded of one call, which keeps its record within a few kilobytes.
const maxArguments = 32

// maxRecord bounds a record, which must fit in one of the runtime's chunks.
const maxRecord = 8 << 10

// Plan is how one function's values are recorded.
type Plan struct {
	// Steps are for the runtime.
	Steps []byte
	// Layouts must be in the trace before any record that the steps make.
	Layouts []tracefile.Layout
}

// Planner makes the plans of one trace. Its zero value is ready, and it is safe for concurrent use.
type Planner struct{ layouts atomic.Uint32 }

// Plan returns the plan of the function that starts at an address. It reports whether debug info describes that;
// even so, the plan is empty if the function has no values that can be found.
func (p *Planner) Plan(image *module.Image, address uint64) (plan Plan, described bool) {
	if image.Arch == nil || image.Arch.Passing.Place == nil {
		return Plan{}, false
	}
	f := newFunction(image, address)
	if f == nil {
		return Plan{}, false
	}
	arguments, result := f.locate()
	return p.plan(f.Prototype, f.arch, arguments, result), true
}

// PlanCall is Plan for a call into a library, by the declaration that its caller was compiled with.
func (p *Planner) PlanCall(image *module.Image, caller uint64, linkage string) (plan Plan, described bool) {
	declared := image.Symbols().Declared(caller, linkage)
	if declared == nil || declared.Rust || declared.Unusual || image.Arch.Passing.Place == nil {
		return Plan{}, false
	}
	result, passed := placeInC(declared, image.Arch)
	if result == nil {
		return Plan{}, true
	}
	arguments := make([]place, len(declared.Parameters))
	for i := range passed {
		arguments[i].Location = passed[i]
	}
	return p.plan(declared, image.Arch, arguments, *result), true
}

// record is the steps and the layout of one record, as they are put together.
type record struct {
	program
	values []tracefile.Value
}

func (r *record) add(name string, d *describer, found parts) {
	if grown := (program{steps: slices.Concat(r.steps, d.steps)}); found != nil && len(r.values) < maxArguments && grown.room() <= maxRecord {
		r.program, r.values = grown, append(r.values, tracefile.Value{Name: name, Parts: joinLiterals(found)})
	}
}

func (p *Planner) plan(s *debuginfo.Prototype, arch *cpu.Arch, arguments []place, result cpu.Location) (plan Plan) {
	var entry, exit record
	if d := (&describer{arch: arch, rust: s.Rust}); result.Indirect {
		d.steps = []step{{Op: opRecall}}
		if found := d.behind(s.Result, 0); len(d.steps) > 1 {
			exit.add("", d, found)
			d.steps = nil
			d.read(opKeep, object{spans: spansOf(result.Pieces, arch)}, 0, 64)
			entry.steps = d.steps
		} else {
			exit.add("", &describer{}, found)
		}
	} else {
		exit.add("", d, d.place(s.Result, place{Location: result}))
	}
	for i, parameter := range s.Parameters {
		// Compilers add these to the constructors of a class with virtual bases.
		if !slices.Contains([]string{"__vtt_parm", "__in_chrg", "vtt"}, parameter.Name) {
			d := &describer{arch: arch, rust: s.Rust}
			entry.add(parameter.Name, d, d.place(parameter.Type, arguments[i]))
		}
	}
	for _, r := range []*record{&entry, &exit} {
		if len(r.values) > 0 {
			r.layout = p.layouts.Add(1)
			plan.Layouts = append(plan.Layouts, tracefile.Layout{ID: r.layout, Values: r.values})
		}
	}
	if len(plan.Layouts) > 0 {
		plan.Steps = encode(entry.program, exit.program)
	}
	return plan
}

// place describes a whole value.
func (d *describer) place(t *debuginfo.Type, at place) parts {
	whole := object{Type: t, spans: spansOf(at.Pieces, d.arch)}
	switch {
	case !at.isKnown():
		return nil
	case at.constant != nil:
		return d.constant(t, at.constant)
	case !at.Indirect:
		return d.describe(whole)
	case !d.read(opLoad, whole, 0, 64):
		return nil
	}
	return d.behind(t, 0)
}

// constant describes a scalar, or a pointer that no loader moves, by steps that record it as if it had been read.
func (d *describer) constant(t *debuginfo.Type, data []byte) parts {
	if !isScalar(t) && t.Kind != debuginfo.Pointer || t.Size > word || uint64(len(data)) < t.Size {
		return nil
	}
	found := d.describe(object{Type: t, spans: []span{{size: t.Size, space: inOperand}}})
	if found != nil {
		d.steps[0].Operand = d.arch.Order.Uint(data[:t.Size])
	}
	return found
}

// joinLiterals makes one part of each run of literals.
func joinLiterals(all parts) (joined parts) {
	for _, part := range all {
		for i, c := range part.Cases {
			part.Cases[i].Parts = joinLiterals(c.Parts)
		}
		if last := len(joined) - 1; last >= 0 && part.Form == tracefile.Literal && joined[last].Form == tracefile.Literal {
			joined[last].Text += part.Text
		} else {
			joined = append(joined, part)
		}
	}
	return joined
}
