package analyze

import (
	"slices"

	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/report"
)

const (
	// quotedFrames is how many of a thread's innermost own frames show their source.
	quotedFrames = 3
	// pageContext is how many lines the page shows on each side.
	pageContext = 8
)

// quote is a frame that may show its source.
type quote struct {
	frame *report.Frame
	file  *source.File
	// context is how many lines the text shows on each side. At zero it shows none.
	context int
	onPage  bool
}

// quoteSources gives frames their source, and returns notes on the files that are not as they were compiled.
func (b *builder) quoteSources(r *report.Report) (notes []string) {
	files := source.Files{Map: b.options.SourceMap}
	var quotes []quote
	for i := range r.Threads {
		quotes = append(quotes, b.chooseQuotes(&files, r, i)...)
	}
	// Only now is all known that could prove a file changed.
	type request struct {
		file          *source.File
		line, context int
	}
	known := map[request][]source.Line{}
	around := func(q quote, context int) []source.Line {
		want := request{q.file, q.frame.Line, context}
		if _, ok := known[want]; !ok {
			known[want] = q.file.Around(want.line, context)
			notes = append(notes, q.file.Note())
		}
		return known[want]
	}
	for _, q := range quotes {
		if q.frame.SourceNewer = q.file.State == source.Newer; q.context > 0 {
			q.frame.Source = around(q, q.context)
		}
		if q.onPage {
			q.frame.Excerpt = around(q, pageContext)
		}
	}
	slices.Sort(notes)
	return slices.DeleteFunc(slices.Compact(notes), func(note string) bool { return note == "" })
}

// chooseQuotes opens the source of a thread's innermost distinct lines, and of the frames that the page looks inside.
func (b *builder) chooseQuotes(files *source.Files, r *report.Report, thread int) (quotes []quote) {
	stack, inText, opened := &b.stacks[thread], 0, 0
	for index, chain := range chainsOf(r.Threads[thread].Frames) {
		for i := range chain {
			frame, m := &chain[i], stack.Frames[index].Module
			q := quote{frame: frame, onPage: b.options.Page && opened < pageFrames}
			if inText == quotedFrames && !q.onPage {
				return quotes
			}
			// To map the source of another module is to ask for it.
			if frame.Line == 0 || frame.Library && (m.Main || files.Map.Path(frame.File) == frame.File) {
				continue
			}
			opened++
			if q.file = files.Open(m.Image(), stack.Frames[index].Offset(), frame.File, frame.Line); q.file.State == source.Missing {
				continue
			}
			sameLine := func(other quote) bool { return other.file == q.file && other.frame.Line == frame.Line }
			if inText < quotedFrames && !slices.ContainsFunc(quotes, sameLine) {
				if q.context, inText = 1, inText+1; inText == 1 {
					q.context = 2
				}
			}
			if q.context > 0 || q.onPage {
				quotes = append(quotes, q)
			}
		}
	}
	return quotes
}
