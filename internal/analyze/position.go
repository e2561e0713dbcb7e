package analyze

import (
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/report"
)

// positions tells package value where frames stand in their source. It is safe for concurrent use.
type positions struct {
	sync.Mutex
	files source.Files
}

// of returns a position for each of the listed frames that one frame of a stack became.
func (p *positions) of(chain []report.Frame, frame *unwind.Frame) []value.Position {
	found := make([]value.Position, len(chain))
	for i := range chain {
		call := &chain[i]
		found[i] = value.Position{Own: !call.Library, Line: call.Line, Text: func() string { return p.text(call, frame) }}
		if strings.HasSuffix(call.File, ".rs") {
			found[i].Line = 0
		}
	}
	return found
}

func (p *positions) text(call *report.Frame, frame *unwind.Frame) string {
	p.Lock()
	defer p.Unlock()
	for _, line := range p.files.Open(frame.Module.Image(), frame.Offset(), call.File, call.Line).Around(call.Line, 0) {
		return line.Text
	}
	return ""
}
