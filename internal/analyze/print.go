package analyze

import (
	"fmt"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value/expr"
	"github.com/backtrail/backtrail/report"
)

func (f *focus) evaluate(stack *anatomy.Stack, text string) report.Printed {
	printed := report.Printed{Expression: text, Thread: stack.Values.Thread().ID}
	result, err := expr.Evaluate(text, stack.Values, f.places, f.frame)
	if err != nil {
		printed.Error, printed.ErrorAt = err.Message, &report.Span{Start: err.Start, End: err.End}
		return printed
	}
	index := -1
	if result.Place != nil {
		printed.Frame, index = new(result.Place.Number), result.Place.Index
	}
	if result.Library != nil {
		printed.Module = result.Library.Path
	}
	switch v := result.Value; {
	case result.Type != nil:
		printed.Type = result.Type.Name
		printed.Value, printed.Children = expr.Describe(result.Type)
	case result.Words != nil:
		printed.Type, printed.Value = fmt.Sprintf("void *[%d]", len(result.Words)), "{"
		for i, word := range result.Words {
			held, _ := word.Uint()
			shown := report.Word{Address: report.Address(result.Start + uint64(i)*word.Size), Value: word.Brief(), PointsAt: stack.PointsAt(index, held)}
			if printed.Words = append(printed.Words, shown); i > 0 {
				printed.Value += ", "
			}
			printed.Value += shown.Value
		}
		printed.Value += "}"
	default:
		stack.Values.Radix = result.Radix
		shown := v.Show("", true)
		printed.Type, printed.Value, printed.Children = shown.Type, shown.Value, shown.Children
		// A pointer with no type of its own, as a register is, says little without this.
		if held, _ := v.Uint(); v.Kind == debuginfo.Pointer && shown.Brief == "" && (v.Element().Kind == debuginfo.Opaque || v.Element().Kind == debuginfo.Function) {
			printed.PointsAt = stack.PointsAt(index, held)
		}
	}
	return printed
}
