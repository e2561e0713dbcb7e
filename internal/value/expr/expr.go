// Package expr evaluates expressions of C, C++ and Rust over a process that stands still. It only reads: no
// code of the program runs, and nothing is assigned.
//
// One grammar serves the three languages. Where they differ in meaning, the frame's language decides. The
// first mistake sticks, as in a cursor: what follows it works on a placeholder, and is thrown away.
package expr

import (
	"fmt"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/value"
)

// The bounds of one expression.
const (
	maxLength = 4096
	maxDepth  = 200
	// maxNames bounds the searches of debug info.
	maxNames = 64
	// maxSteps bounds the elements, characters and members that are looked at.
	maxSteps = 4_000_000
	maxWords = 1024
)

// Error is a mistake in an expression, or the reason why it has no value.
type Error struct {
	// Start and End are the bytes of the expression that it is about.
	Start, End int
	Message    string
}

func (e *Error) Error() string { return e.Message }

// span is a stretch of the expression's text.
type span struct{ start, end int }

// mistakes keeps the first.
type mistakes struct{ err *Error }

func (m *mistakes) note(at span, format string, arguments ...any) {
	if m.err == nil {
		m.err = &Error{at.start, at.end, fmt.Sprintf(format, arguments...)}
	}
}

// Place is a function that is in progress, which may have been inlined.
type Place struct {
	// Index is that of its frame in the stack, and Depth counts the calls that are inlined into it there.
	Index, Depth int
	// Number is what a report calls it.
	Number int
	// Library is set if it is not the program's own.
	Library bool
	// Position says where it stands in its source.
	Position value.Position
}

// Result is what an expression gives.
type Result struct {
	// Value has no type if the result is Words or a Type.
	Value value.Value
	// Radix is that which integers were asked for in, or zero.
	Radix int
	// Words is a raw range of memory, a pointer's size each, which begins at Start.
	Words []value.Value
	Start uint64
	Type  *debuginfo.Type
	// Place is the one whose variables or registers were used, if any were.
	Place *Place
	// Library holds a global that was used, if one is not the program's own.
	Library *module.Module
}

// Check returns the first mistake of syntax, or nil.
func Check(text string) *Error {
	_, err := parse(text, func(*node) bool { return false })
	return err
}

// Evaluate works an expression out in one thread. places are the innermost first, and there is at least one.
// If chosen is nil, it takes the innermost that knows the expression's names, the program's own before a library's.
func Evaluate(text string, stack *value.Stack, places []Place, chosen *Place) (Result, *Error) {
	// Whether (a)-b is a cast depends on the place, which depends on the names.
	first, err := parse(text, func(*node) bool { return false })
	if err != nil {
		return Result{}, err
	}
	e := newEvaluator(text, stack, places)
	if chosen == nil {
		e.scope = e.choose(first.names)
	} else {
		e.scope = e.scopeAt(chosen)
	}
	tree, err := parse(text, e.namesType)
	if err != nil {
		return Result{}, err
	}
	e.err = nil
	if e.finish(tree); e.err != nil {
		return Result{}, e.err
	}
	return e.result, nil
}
