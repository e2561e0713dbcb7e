package report

import (
	"fmt"

	"github.com/backtrail/backtrail/internal/terminal"
)

// A stack that is still longer than mostShown after folding shows only its ends.
const mostShown = 400

const hiddenByTailCalls = "tail calls may hide frames here"

// row is a frame with its number, which counts the repeats of any recursion before it.
type row struct {
	frame         *Frame
	index, number int
	// closes is the cycle that this frame is the last of.
	closes *Cycle
	// startup marks a frame that main was called from. The text does not look inside it.
	startup bool
}

// lost describes the gap before the row's frame, if there is one.
func (r row) lost() string {
	if r.frame.LostBytes == 0 {
		return ""
	}
	return terminal.Size(r.frame.LostBytes) + " of stack that cannot be explained"
}

// repeats describes the cycle that the row closes, if it closes one.
func (r row) repeats() string {
	if r.closes == nil {
		return ""
	}
	which := fmt.Sprintf("frames #%d to #%d repeat", r.number-r.closes.Frames+1, r.number)
	if r.closes.Frames == 1 {
		which = fmt.Sprintf("frame #%d repeats", r.number)
	}
	return which + " " + terminal.Number(r.closes.Times) + " times"
}

var endings = map[string]string{
	EndDamaged:      "the stack is damaged, and no caller can be proved",
	EndUnreadable:   "the rest of the stack cannot be read",
	EndNoUnwindInfo: "nothing says where this code keeps its return address",
	EndLimit:        "the stack is deeper than the limit",
}

func numberFrames(frames []Frame) []row {
	rows := make([]row, len(frames))
	number, main := 0, len(frames)
	for i := range frames {
		rows[i].frame, rows[i].index, rows[i].number = &frames[i], i, number
		if frames[i].Function == "main" {
			main = i
		}
		if cycle := frames[i].Cycle; cycle != nil && cycle.Frames > 0 && cycle.Frames <= len(frames)-i {
			rows[i+cycle.Frames-1].closes = cycle
		}
		number++
		if cycle := rows[i].closes; cycle != nil {
			number += cycle.Frames * (cycle.Times - 1)
		}
	}
	for i := main + 1; i < len(rows); i++ {
		rows[i].startup = true
	}
	return rows
}
