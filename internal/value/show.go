package value

import (
	"regexp"
	"sync"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/report"
)

// Variables are those of one function, or of one inlined call.
type Variables struct{ Arguments, Locals []report.Value }

// Position is where one function of a frame's inline chain stands in its source.
type Position struct {
	// Follow asks for what its pointers lead to.
	Follow bool
	// Line is zero if it is unknown, or if no variable is in scope before it has a value, as in Rust.
	Line int
	// Text returns that line, or nothing.
	Text func() string
}

// Variables returns an entry for each function of the frame's inline chain, innermost first, or nothing if only the
// frame's function is known. Given a position for each, it shows what memory holds beyond scalars and pointers.
func (f *Frame) Variables(contents []Position) []Variables {
	if f.Entry {
		return nil
	}
	chain := make([]Variables, len(f.Scope.Frames))
	for i, declared := range f.Scope.Frames {
		var at *Position
		if i < len(contents) {
			at = &contents[i]
		}
		shown, arguments := make([]report.Value, len(declared)), 0
		for j := range declared {
			if shown[j] = f.show(&declared[j], at); declared[j].Argument {
				arguments = j + 1
			}
		}
		chain[i] = Variables{shown[:arguments:arguments], shown[arguments:]}
	}
	return chain
}

func (f *Frame) show(declared *debuginfo.Variable, at *Position) (shown report.Value) {
	if v := f.variable(declared, &f.scratch); at == nil {
		shown = v.Show(declared.Name, false)
	} else {
		shown = v.SeenFrom(*at, declared).showWith(declared.Name, writer{follow: at.Follow})
	}
	if !declared.Argument {
		shown.Line = declared.Line
	}
	return shown
}

// SeenFrom returns a variable's value, marked if its function has yet to get past its declaration. Its slot may
// then still hold a whole container from an earlier call, which no check of its fields could tell from its own.
func (v Value) SeenFrom(at Position, declared *debuginfo.Variable) Value {
	if at.Line > 0 && !declared.Argument && !dwarfexpr.IsStatic(declared.Location) && !dwarfexpr.IsThreadLocal(declared.Location) {
		v.unborn = declared.Line > at.Line || declared.Line == at.Line && !goesOnAfterDeclaration().MatchString(at.Text())
	}
	return v
}

// goesOnAfterDeclaration matches a line that may use a variable after it has declared it.
var goesOnAfterDeclaration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(for|if|while|switch|catch)\b[ a-z]*\(|;\s*[^\s/]`)
})

// Show puts a value in a report's form. With its contents comes a child for each part of its text.
func (v Value) Show(name string, contents bool) report.Value {
	if !contents {
		return report.Value{Name: name, Type: v.Name, Value: v.Brief()}
	}
	return v.showWith(name, writer{})
}

func (v Value) showWith(name string, w writer) report.Value {
	shown := v.Show(name, false)
	if shown.Children = w.whole(v); string(w.out) != shown.Value {
		shown.Value, shown.Brief = string(w.out), shown.Value
	}
	return shown
}
