package report

import (
	"strings"
	"testing"
)

func TestTheAnatomyOfAFoldedRecursion(t *testing.T) {
	laidOut := Inside{Layout: Layout{Slots: []Slot{{Address: 0x10, Size: 8, Role: RoleLocal}}}}
	// The drawing leaves out the frames with no slots, and must still number the run by them.
	r := Report{ShowAnatomy: true, Threads: []Thread{{Frames: []Frame{
		{Function: "leaf"}, {Function: "inlined", Inlined: true},
		{Function: "ping", Cycle: &Cycle{Frames: 2, Times: 50}, Inside: laidOut}, {Function: "pong", Inside: laidOut},
	}}}}
	var text strings.Builder
	if err := r.WriteText(&text, TextOptions{}); err != nil || strings.Count(text.String(), "frames #2 to #3 repeat 50 times") != 2 {
		t.Errorf("%v\n%s", err, &text)
	}
}
