package value

import (
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/report"
)

// Variables are those of one function, or of one inlined call.
type Variables struct{ Arguments, Locals []report.Value }

// Variables returns an entry for each function of the frame's inline chain, innermost first, or nothing if only the
// frame's function is known. contents allows what memory holds beyond scalars and pointers: strings, arrays and structs.
func (f *Frame) Variables(contents bool) []Variables {
	if f.Entry {
		return nil
	}
	chain := make([]Variables, len(f.Scope.Frames))
	for i, declared := range f.Scope.Frames {
		shown, arguments := make([]report.Value, len(declared)), 0
		for j := range declared {
			if shown[j] = f.show(&declared[j], contents); declared[j].Argument {
				arguments = j + 1
			}
		}
		chain[i] = Variables{shown[:arguments:arguments], shown[arguments:]}
	}
	return chain
}

func (f *Frame) show(declared *debuginfo.Variable, contents bool) report.Value {
	shown := f.variable(declared, &f.scratch).Show(declared.Name, contents)
	if !declared.Argument {
		shown.Line = declared.Line
	}
	return shown
}

// Show puts a value in a report's form. With its contents comes a child for each part of its text.
func (v Value) Show(name string, contents bool) report.Value {
	if !contents {
		return report.Value{Name: name, Type: v.Name, Value: v.Brief()}
	}
	return v.showWith(name, writer{})
}

// Followed is Show with the contents, and with what the value points at if it is a pointer.
func (v Value) Followed(name string) report.Value { return v.showWith(name, writer{follow: true}) }

func (v Value) showWith(name string, w writer) report.Value {
	shown := v.Show(name, false)
	if shown.Children = w.value(v, 0); string(w.out) != shown.Value {
		shown.Value, shown.Brief = string(w.out), shown.Value
	}
	return shown
}
