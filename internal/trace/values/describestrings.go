package values

import (
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/value"
)

func (d *describer) counted(o object, layout value.StringLayout) parts {
	if !d.read(opLoad, o, 8*layout.Pointer, 64) || !d.read(opNumber, o, 8*layout.Length, 64) {
		return nil
	}
	d.steps = append(d.steps, step{Op: opString, Operand: maxString})
	return parts{{Form: tracefile.String}}
}

// llvmString has a first bit that says whether it is long. If not, seven bits of length and the characters follow.
func (d *describer) llvmString(o object, layout value.StringLayout) parts {
	if !d.read(opNumber, o, 0, 1) {
		return nil
	}
	return d.choose([]tracefile.Case{{Number: 1}, {Default: true}}, func(i int) parts {
		if i == 0 {
			return d.counted(o, layout)
		}
		if !d.read(opAddress, o, 8, 8) || !d.read(opNumber, o, 1, 7) {
			return nil
		}
		d.steps = append(d.steps, step{Op: opString, Operand: layout.Size - 1})
		return parts{{Form: tracefile.String}}
	})
}
