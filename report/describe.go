package report

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/backtrail/backtrail/internal/names"
)

// What is here is said alike by the text and the page.

func (r *Report) crashed() bool { return r.Crash != nil && r.Crash.Kind != KindTimeout }

// headline returns the program's name, and the words that lead to the summary if there is one.
func (r *Report) headline() (program, fate string) {
	if r.crashed() {
		fate = "crashed:"
	} else if r.Crash != nil {
		fate = "timed out:"
	}
	return cmp.Or(names.Base(r.Program), "The program"), fate
}

func (c *Crash) signal() string {
	if c.Address == nil {
		return c.Signal
	}
	return c.Signal + " at " + c.Address.String()
}

// losses says what an overflow destroyed, if one did.
func (r *Report) losses() string {
	if r.Crash == nil || r.Crash.Overflow == nil || len(r.Crash.Overflow.Destroyed) == 0 {
		return ""
	}
	return "The write destroyed " + r.Crash.Overflow.Losses() + "."
}

func describeThread(thread *Thread) string {
	if thread.Name == "" {
		return strconv.Itoa(thread.ID)
	}
	return fmt.Sprintf(`%d "%s"`, thread.ID, thread.Name)
}

// registersOf yields a thread's registers in the report's order, or else by name.
func (r *Report) registersOf(thread *Thread) iter.Seq2[string, Address] {
	order := r.RegisterOrder
	if order == nil {
		order = slices.Sorted(maps.Keys(thread.Registers))
	}
	return func(yield func(string, Address) bool) {
		for _, name := range order {
			if value, ok := thread.Registers[name]; ok && !yield(name, value) {
				return
			}
		}
	}
}

// pcAndSP names those two registers, if the report does.
func (r *Report) pcAndSP() []string { return r.RegisterOrder[:min(len(r.RegisterOrder), 2)] }

func (r *Report) pointerSize() int {
	if r.PointerSize == 4 {
		return 4
	}
	return 8
}

// brief returns a value without its contents.
func (v *Value) brief() string {
	if v.Brief != "" {
		return v.Brief
	}
	return v.Value
}
