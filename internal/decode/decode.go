// Package decode writes a log with its frames named, as text or as JSON.
package decode

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/backtrail/backtrail/internal/analyze"
	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/internal/logs"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

const bufferSize = 64 << 10

// TextOutput is a logs.Output that prints the log, with names under each frame.
type TextOutput struct {
	// Names shortens what is printed.
	Names names.Shortener

	out     *bufio.Writer
	palette terminal.Palette
	sources source.Map
	warn    func(string)
	// newline is how the log last ended a line, and midLine is set if it has not ended this one.
	newline string
	midLine bool
}

// NewText returns the text form. Warnings go to warn.
func NewText(w io.Writer, palette terminal.Palette, sources source.Map, warn func(string)) *TextOutput {
	return &TextOutput{out: bufio.NewWriterSize(w, bufferSize), palette: palette, sources: sources, warn: warn, newline: "\n"}
}

// Text implements logs.Output. A failure to write sticks, and Flush returns it.
func (d *TextOutput) Text(text []byte) {
	if len(text) == 0 {
		return
	}
	_, _ = d.out.Write(text)
	if d.midLine = text[len(text)-1] != '\n'; bytes.HasSuffix(text, []byte("\r\n")) {
		d.newline = "\r\n"
	} else if !d.midLine {
		d.newline = "\n"
	}
}

// Frames implements logs.Output.
func (d *TextOutput) Frames(frames []logs.Frame) {
	for _, frame := range frames {
		// Where one line has several frames, say which is which.
		label := ""
		if address := frame.PC; len(frames) > 1 {
			if address == nil {
				address = frame.Offset
			}
			if address != nil {
				label = d.palette.Paint(terminal.Address, report.Address(*address).String()) + "  "
			}
		}
		switch {
		case frame.Trampoline:
			d.line(label, d.palette.Paint(terminal.Caution, "<signal handler called>"))
		case len(frame.Calls) == 0 && label != "" && anyNamed(frames):
			d.line(label, d.palette.Paint(terminal.Faint, "??"))
		default:
			for i, call := range frame.Calls {
				text := d.describe(call, i < len(frame.Calls)-1)
				if frame.Unreliable {
					text += "  " + d.palette.Paint(terminal.Caution, "unreliable")
				}
				d.line(label, text)
			}
		}
	}
}

func anyNamed(frames []logs.Frame) bool {
	for i := range frames {
		if len(frames[i].Calls) > 0 {
			return true
		}
	}
	return false
}

func (d *TextOutput) describe(call symbol.Frame, inlined bool) string {
	text := d.palette.Paint(terminal.Function, call.Caveat.Qualify(d.Names.Function(call.Function), d.Names.Full))
	if call.Function == "" {
		text = d.palette.Paint(terminal.Faint, "??")
	}
	if call.File != "" {
		text += "  " + d.palette.Paint(terminal.Path, d.Names.Path(d.sources.Path(call.File)))
	}
	if call.File != "" && call.Line > 0 {
		text += ":" + strconv.Itoa(call.Line)
	}
	if call.Object != "" {
		text += "  " + d.palette.Paint(terminal.Faint, call.Object)
	}
	if inlined {
		text += "  " + d.palette.Paint(terminal.Faint, "inlined")
	}
	return text
}

func (d *TextOutput) line(label, text string) {
	if d.midLine {
		_, _ = d.out.WriteString(d.newline)
		d.midLine = false
	}
	for _, part := range [...]string{"    ", d.palette.Paint(terminal.Faint, "=>"), " ", label, text, d.newline} {
		_, _ = d.out.WriteString(part)
	}
}

// Warn implements logs.Output.
func (d *TextOutput) Warn(message string) {
	_ = d.out.Flush()
	d.warn(message)
}

// Flush implements logs.Output.
func (d *TextOutput) Flush() error { return d.out.Flush() }

// JSONOutput is a logs.Output that writes one JSON document, a frame at a time.
type JSONOutput struct {
	// Log, if set, names the log in each frame.
	Log string

	out      *bufio.Writer
	sources  source.Map
	warn     func(string)
	started  bool
	count    int
	crashes  []crash
	warnings []string
}

// NewJSON returns the JSON form, which Close ends. Warnings also go to warn.
func NewJSON(w io.Writer, sources source.Map, warn func(string)) *JSONOutput {
	return &JSONOutput{out: bufio.NewWriterSize(w, bufferSize), sources: sources, warn: warn, warnings: []string{}}
}

// Text implements logs.Output.
func (d *JSONOutput) Text([]byte) {}

// Frames implements logs.Output.
func (d *JSONOutput) Frames(frames []logs.Frame) {
	for _, frame := range frames {
		d.write(AppendFrames(nil, frame))
	}
}

func (d *JSONOutput) write(frames []report.Frame) {
	for _, call := range frames {
		if d.start() {
			_ = d.out.WriteByte(',')
		}
		call.File = d.sources.Path(call.File)
		_ = jsonline.Write(d.out, struct {
			report.Frame
			Log string `json:"log,omitempty"`
		}{call, d.Log})
	}
	d.count += len(frames)
}

// start opens the document, and reports whether it was open already.
func (d *JSONOutput) start() (already bool) {
	if already, d.started = d.started, true; !already {
		fmt.Fprintf(d.out, "{\"version\":%d,\"frames\":[\n", report.Version)
	}
	return already
}

// Warn implements logs.Output.
func (d *JSONOutput) Warn(message string) {
	d.warnings = append(d.warnings, message)
	d.warn(message)
}

// Flush implements logs.Output.
func (d *JSONOutput) Flush() error { return d.out.Flush() }

// Close ends the document.
func (d *JSONOutput) Close() error {
	d.start()
	fmt.Fprint(d.out, "],")
	if len(d.crashes) > 0 {
		fmt.Fprint(d.out, `"crashes":`)
		_ = jsonline.Write(d.out, d.crashes)
		fmt.Fprint(d.out, ",")
	}
	fmt.Fprint(d.out, `"warnings":`)
	_ = jsonline.Write(d.out, d.warnings)
	fmt.Fprintln(d.out, "}")
	return d.Flush()
}

// AppendFrames appends a frame of a log, after the calls that are inlined into it.
func AppendFrames(frames []report.Frame, frame logs.Frame) []report.Frame {
	base := report.Frame{
		PC: (*report.Address)(frame.PC), SP: report.Address(frame.SP), Module: frame.Module, Offset: (*report.Address)(frame.Offset), LogLine: frame.Line,
		Unreliable: frame.Unreliable, FoundBy: string(frame.FoundBy), Trampoline: frame.Trampoline && frame.FoundBy != "",
	}
	if len(frame.Calls) == 0 {
		frame.Calls = []symbol.Frame{{}}
	}
	return analyze.AppendLoneChain(frames, base, frame.Calls)
}
