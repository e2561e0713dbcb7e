package values

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/module"
)

// maxArguments bounds those that are recorded of one call, which keeps its record within a few kilobytes.
const maxArguments = 32

// maxRecord bounds a record, which must fit in one of the runtime's chunks.
const maxRecord = 8 << 10

// Plan is how one function's values are recorded, in any trace: the layouts of its arguments and of its result,
// each after its size, and then the steps. It is nil if debug info does not describe the function.
type Plan []byte

// PlanFunction returns the plan of the function that starts at an address.
func PlanFunction(image *module.Image, address uint64) Plan {
	if image.Arch == nil || image.Arch.Passing.Place == nil {
		return nil
	}
	f := newFunction(image, address)
	if f == nil {
		return nil
	}
	arguments, result := f.locate()
	return plan(f.Prototype, f.arch, arguments, result)
}

// PlanCall returns that of a call into a library, by the declaration that its caller was compiled with.
func PlanCall(image *module.Image, caller uint64, linkage string) Plan {
	declared := image.Symbols().Declared(caller, linkage)
	if declared == nil || declared.Rust || declared.Unusual || image.Arch.Passing.Place == nil {
		return nil
	}
	result, passed := placeInC(declared, image.Arch)
	if result == nil {
		return Plan{}
	}
	arguments := make([]place, len(declared.Parameters))
	for i := range passed {
		arguments[i].Location = passed[i]
	}
	return plan(declared, image.Arch, arguments, *result)
}

// Layouts are those of one trace. Functions share any that are alike, which keeps their numbers short. The zero value is ready.
type Layouts struct {
	// All must be in the trace before any record that uses them.
	All     []tracefile.Layout
	numbers map[string]uint32
}

// Steps adds a plan's layouts, and returns what the runtime needs: nothing if there are no values that can be found.
func (l *Layouts) Steps(p Plan) []byte {
	if len(p) == 0 {
		return nil
	}
	c := cursor.New(p, cursor.Little)
	layouts := [...][]byte{c.Bytes(c.ULEB()), c.Bytes(c.ULEB())}
	steps := slices.Clone(c.Rest())
	for i, layout := range layouts {
		if len(layout) > 0 {
			setLayout(steps[i*headingSize:], l.number(layout))
		}
	}
	return steps
}

func (l *Layouts) number(layout []byte) uint32 {
	if l.numbers == nil {
		l.numbers = map[string]uint32{}
	}
	id := l.numbers[string(layout)]
	if id == 0 {
		id = uint32(len(l.All) + 1)
		l.numbers[string(layout)], l.All = id, append(l.All, tracefile.Layout{ID: id, Values: tracefile.ParseValues(layout)})
	}
	return id
}

// record is the steps and the layout of one record, as they are put together.
type record struct {
	steps  program
	values []tracefile.Value
}

func (r *record) add(name string, d *describer, found parts) {
	if grown := slices.Concat(r.steps, d.steps); found != nil && len(r.values) < maxArguments && grown.room() <= maxRecord {
		r.steps, r.values = grown, append(r.values, tracefile.Value{Name: name, Parts: joinLiterals(found)})
	}
}

func plan(s *debuginfo.Prototype, arch *cpu.Arch, arguments []place, result cpu.Location) Plan {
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
	if len(entry.values)+len(exit.values) == 0 {
		return Plan{}
	}
	data := make([]byte, 0, 256)
	for _, r := range []*record{&entry, &exit} {
		var layout []byte
		if len(r.values) > 0 {
			layout = tracefile.AppendValues(make([]byte, 0, 64), r.values)
		}
		data = append(cursor.AppendULEBs(data, uint64(len(layout))), layout...)
	}
	return appendPrograms(data, entry.steps, exit.steps)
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
