package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// Printed is the value of an expression, or the reason why it has none.
type Printed struct {
	Expression string `json:"expression"`
	Type       string `json:"type,omitempty"`
	Value      string `json:"value,omitempty"`
	// Children are its members or elements.
	Children []Value `json:"children,omitempty"`
	// PointsAt says in words where a pointer to code, or to no type, leads.
	PointsAt string `json:"points_at,omitempty"`
	// Words is set for a raw range of memory.
	Words []Word `json:"words,omitempty"`
	// Thread is the ID of the one that it was read in. Frame is the number of the one whose variables or registers it used.
	Thread int  `json:"thread,omitempty"`
	Frame  *int `json:"frame,omitempty"`
	// Module is the library that a global came from, if it is not the program's own.
	Module string `json:"module,omitempty"`
	// Error is set in place of a value. ErrorAt is the part of the expression that it is about.
	Error   string `json:"error,omitempty"`
	ErrorAt *Span  `json:"error_at,omitempty"`
}

// Span is the bytes of a text from Start up to End, counted from 0.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Word is a pointer's size of memory.
type Word struct {
	Address Address `json:"address"`
	Value   string  `json:"value"`
	// PointsAt says in words what is at the address that it holds.
	PointsAt string `json:"points_at,omitempty"`
}

// Focus is where values were looked for.
type Focus struct {
	// Thread is an ID. Frame is nil if only the thread was chosen.
	Thread int  `json:"thread"`
	Frame  *int `json:"frame,omitempty"`
}

// Numbers returns what the text form calls each frame. That is its index, unless it comes after a [Cycle], whose repeats count too.
func (t *Thread) Numbers() []int {
	numbers := make([]int, len(t.Frames))
	for i, row := range numberFrames(t.Frames) {
		numbers[i] = row.number
	}
	return numbers
}

// Underline returns the expression, and a line that marks the error's place in it.
func (p *Printed) Underline() (expression, marks string) {
	expression = terminal.Clean(p.Expression)
	at := p.ErrorAt
	if at == nil || at.Start < 0 || at.Start > at.End || at.End > len(p.Expression) {
		return expression, ""
	}
	return expression, strings.Repeat(" ", terminal.Columns(p.Expression[:at.Start])) + strings.Repeat("^", max(terminal.Columns(p.Expression[at.Start:at.End]), 1))
}

// originOf says where a value was found, if that could be in doubt.
func (r *Report) originOf(p *Printed) string {
	i := slices.IndexFunc(r.Threads, func(t Thread) bool { return t.ID == p.Thread })
	switch {
	case p.Frame != nil && i >= 0:
		origin := fmt.Sprintf("frame #%d", *p.Frame)
		if at := slices.Index(r.Threads[i].Numbers(), *p.Frame); at >= 0 && r.Threads[i].Frames[at].Function != "" {
			origin += ", " + r.Threads[i].Frames[at].shortName()
		}
		return origin
	case p.Module != "":
		return names.Base(p.Module)
	}
	return ""
}

func (r *Report) isFocused(thread Thread) bool { return r.Focus != nil && thread.ID == r.Focus.Thread }

// showsLocals reports whether the text is to list a frame's variables. A report that was made for the page holds those of others too.
func (r *Report) showsLocals(thread *Thread, at row) bool {
	if r.Focus == nil {
		return r.ShowLocals && !at.startup
	}
	return r.ShowLocals && thread.ID == r.Focus.Thread && (r.Focus.Frame == nil || *r.Focus.Frame == at.number)
}
