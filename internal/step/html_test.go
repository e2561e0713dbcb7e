package step

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/report"
)

func TestAPageSaysWhereItRanOutOfRoom(t *testing.T) {
	const steps, valueSize = 10_000, 2000
	called, in := &call{depth: 1}, &instruction{arch: x86.AMD64}
	at := func(i int) *moment {
		slot := report.Slot{Size: 8, Value: fmt.Sprint(i, strings.Repeat("v", valueSize))}
		return &moment{instruction: in, call: called, frames: []*frame{{call: called, slots: []report.Slot{slot}}}}
	}
	w := &Walk{Summary: Summary{End: Limit, Calls: []Call{{of: called}}}, arch: in.arch, names: new(names.Shortener), first: at(0)}
	for i := range steps {
		w.Steps = append(w.Steps, Step{before: w.first, after: at(i + 1)})
	}
	var page bytes.Buffer
	if err := w.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	if page.Len() > maxPageBytes*11/10 || !strings.Contains(page.String(), "of 10,000 steps. The text and the JSON have them all") {
		t.Errorf("the page has %d bytes, or does not say that it is cut", page.Len())
	}
}
