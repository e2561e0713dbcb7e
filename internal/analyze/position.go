package analyze

import (
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/report"
)

// sourceLines opens the source files that values ask about. It is safe for concurrent use.
type sourceLines struct {
	sync.Mutex
	files source.Files
}

// positions tells package value where one thread's frames stand in their source.
type positions struct {
	lines *sourceLines
	// toFollow is how many more of the program's own frames have their pointers followed.
	toFollow int
}

// of returns a position for each of the listed frames that one frame of a stack became.
func (p *positions) of(chain []report.Frame, frame *unwind.Frame) []value.Position {
	found := make([]value.Position, len(chain))
	for i := range chain {
		if found[i] = p.lines.position(&chain[i], frame); !chain[i].Library && p.toFollow > 0 {
			found[i].Follow, p.toFollow = true, p.toFollow-1
		}
	}
	return found
}

func (s *sourceLines) position(call *report.Frame, frame *unwind.Frame) value.Position {
	if strings.HasSuffix(call.File, ".rs") || frame.Module == nil {
		return value.Position{}
	}
	return value.Position{Line: call.Line, Text: func() string {
		s.Lock()
		defer s.Unlock()
		for _, line := range s.files.Open(frame.Module.Image(), frame.Offset(), call.File, call.Line).Around(call.Line, 0) {
			return line.Text
		}
		return ""
	}}
}
