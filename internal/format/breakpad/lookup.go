package breakpad

import (
	"bytes"
	"iter"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/span"
)

// MSVC gives these line numbers to code that has no line of its own.
const (
	hiddenLine   = 0xfeefee
	stepIntoLine = 0xf00f00
)

// Frame is one function's part in an address.
type Frame struct {
	Function, File string
	Line           int
}

// Symbol is a FUNC or a PUBLIC record.
type Symbol struct {
	Name          string
	Address, Size uint64
}

type function struct {
	stretch
	body *body
}

// body is the records that follow a FUNC.
type body struct {
	text      []byte
	once      sync.Once
	lines     []line
	calls     []call
	innermost span.Map
}

type line struct{ start, size, number, file uint64 }

func (l line) bounds() (start, size uint64) { return l.start, l.size }

// call is an INLINE record.
type call struct {
	// parent is -1 for a call in the function itself.
	parent             int
	line, file, origin uint64
	hasFile            bool
}

func (b *body) decode() {
	var spans []span.Span
	var open []int
	for text := b.text; len(text) > 0; {
		var record fields
		if record, text = nextLine(text); !record.take("INLINE ") {
			l := line{record.hex(), record.hex(), record.decimal(), record.decimal()}
			if !record.failed && l.size > 0 && l.number != hiddenLine && l.number != stepIntoLine {
				b.lines = append(b.lines, l)
			}
			continue
		}
		// Older files leave out the file, which makes the count of numbers odd.
		c := call{parent: -1, hasFile: bytes.Count(record.rest, []byte{' '})%2 == 1}
		depth := record.decimal()
		if c.line = record.decimal(); c.hasFile {
			c.file = record.decimal()
		}
		if c.origin = record.decimal(); record.failed || depth > uint64(len(open)) {
			continue
		}
		if depth > 0 {
			c.parent = open[depth-1]
		}
		for len(record.rest) > 0 {
			if start, size := record.hex(), record.hex(); !record.failed && start+size > start {
				spans = append(spans, span.Span{Low: start, High: start + size, Owner: uint64(len(b.calls))})
			}
		}
		open, b.calls = append(open[:depth], len(b.calls)), append(b.calls, c)
	}
	b.lines, b.innermost = sortStretches(b.lines), span.NewMap(spans, span.Highest)
}

// Frames returns the chain at an address in a FUNC: the innermost inlined call first.
func (f *File) Frames(address uint64) []Frame {
	function := covering(f.functions, address)
	if function == nil {
		return nil
	}
	b := function.body
	b.once.Do(b.decode)
	var frames []Frame
	var frame Frame
	if l := covering(b.lines, address); l != nil {
		frame = Frame{File: string(f.files[l.file]), Line: int(l.number)}
	}
	if found, ok := b.innermost.Find(address); ok {
		for i := int(found.Owner); i >= 0; i = b.calls[i].parent {
			frame.Function = string(f.origins[b.calls[i].origin].name)
			frames = append(frames, frame)
			frame = Frame{File: f.callFile(b, b.calls[i]), Line: int(b.calls[i].line)}
		}
	}
	frame.Function = string(function.text)
	return append(frames, frame)
}

// callFile returns the file that a call is written in. In older files that is the caller's own.
func (f *File) callFile(b *body, c call) string {
	switch {
	case c.hasFile:
		return string(f.files[c.file])
	case c.parent >= 0:
		if caller := f.origins[b.calls[c.parent].origin]; caller.hasFile {
			return string(f.files[caller.file])
		}
	default:
		isOwn := func(l line) bool {
			_, inlined := b.innermost.Find(l.start)
			return !inlined
		}
		if i := slices.IndexFunc(b.lines, isOwn); i >= 0 {
			return string(f.files[b.lines[i].file])
		}
	}
	return ""
}

func (s stretch) symbol() Symbol { return Symbol{string(s.text), s.start, s.size} }

// At returns the function or the public that covers an address.
func (f *File) At(address uint64) (Symbol, bool) {
	if function := covering(f.functions, address); function != nil {
		return function.symbol(), true
	}
	if public := covering(f.publics, address); public != nil && covering(f.functions, public.start) == nil {
		return public.symbol(), true
	}
	return Symbol{}, false
}

// Symbols yields every function, and the publics outside them.
func (f *File) Symbols() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for _, function := range f.functions {
			if !yield(function.symbol()) {
				return
			}
		}
		for _, public := range f.publics {
			if covering(f.functions, public.start) == nil && !yield(public.symbol()) {
				return
			}
		}
	}
}
