package report

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/backtrail/backtrail/internal/logs"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/terminal"
)

const decodedBufferSize = 64 << 10

// DecodedText is a logs.Output that prints the log, with names under each frame.
type DecodedText struct {
	out     *bufio.Writer
	palette terminal.Palette
	sources source.Map
	warn    func(string)
	// newline is how the log last ended a line, and midLine is set if it has not ended this one.
	newline string
	midLine bool
}

// NewDecodedText returns the text form. Warnings go to warn.
func NewDecodedText(w io.Writer, palette terminal.Palette, sources source.Map, warn func(string)) *DecodedText {
	return &DecodedText{out: bufio.NewWriterSize(w, decodedBufferSize), palette: palette, sources: sources, warn: warn, newline: "\n"}
}

// Text implements logs.Output. A failure to write sticks, and Flush returns it.
func (d *DecodedText) Text(text []byte) {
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
func (d *DecodedText) Frames(frames []logs.Frame) {
	for _, frame := range frames {
		// Where one line has several frames, say which is which.
		label := ""
		if address := frame.PC; len(frames) > 1 {
			if address == nil {
				address = frame.Offset
			}
			if address != nil {
				label = d.palette.Paint(terminal.Address, Address(*address).String()) + "  "
			}
		}
		switch {
		case frame.Trampoline:
			d.line(label, d.palette.Paint(terminal.Caution, "<signal handler called>"))
		case len(frame.Calls) == 0 && label != "" && anyNamed(frames):
			d.line(label, d.palette.Paint(terminal.Faint, "??"))
		default:
			for i, call := range frame.Calls {
				d.line(label, d.describe(call, i < len(frame.Calls)-1))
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

func (d *DecodedText) describe(call symbol.Frame, inlined bool) string {
	text := d.palette.Paint(terminal.Function, call.Function)
	if call.Function == "" {
		text = d.palette.Paint(terminal.Faint, "??")
	}
	if call.File != "" {
		text += "  " + d.palette.Paint(terminal.Path, d.sources.Path(call.File))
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

func (d *DecodedText) line(label, text string) {
	if d.midLine {
		_, _ = d.out.WriteString(d.newline)
		d.midLine = false
	}
	fmt.Fprint(d.out, "    ", d.palette.Paint(terminal.Faint, "=>"), " ", label, text, d.newline)
}

// Warn implements logs.Output.
func (d *DecodedText) Warn(message string) {
	_ = d.out.Flush()
	d.warn(message)
}

// Flush implements logs.Output.
func (d *DecodedText) Flush() error { return d.out.Flush() }

// DecodedJSON is a logs.Output that writes one JSON document, a frame at a time.
type DecodedJSON struct {
	// Log, if set, names the log in each frame.
	Log string

	out      *bufio.Writer
	sources  source.Map
	warn     func(string)
	started  bool
	warnings []string
}

// NewDecodedJSON returns the JSON form, which Close ends. Warnings also go to warn.
func NewDecodedJSON(w io.Writer, sources source.Map, warn func(string)) *DecodedJSON {
	return &DecodedJSON{out: bufio.NewWriterSize(w, decodedBufferSize), sources: sources, warn: warn, warnings: []string{}}
}

// Text implements logs.Output.
func (d *DecodedJSON) Text([]byte) {}

// Frames implements logs.Output.
func (d *DecodedJSON) Frames(frames []logs.Frame) {
	for _, frame := range frames {
		for _, call := range AppendDecoded(nil, frame) {
			if d.start() {
				_ = d.out.WriteByte(',')
			}
			call.File = d.sources.Path(call.File)
			_ = WriteJSON(d.out, struct {
				Frame
				Log string `json:"log,omitempty"`
			}{call, d.Log})
		}
	}
}

// start opens the document, and reports whether it was open already.
func (d *DecodedJSON) start() (already bool) {
	if already, d.started = d.started, true; !already {
		fmt.Fprintf(d.out, "{\"version\":%d,\"frames\":[\n", Version)
	}
	return already
}

// Warn implements logs.Output.
func (d *DecodedJSON) Warn(message string) {
	d.warnings = append(d.warnings, message)
	d.warn(message)
}

// Flush implements logs.Output.
func (d *DecodedJSON) Flush() error { return d.out.Flush() }

// Close ends the document.
func (d *DecodedJSON) Close() error {
	d.start()
	fmt.Fprint(d.out, `],"warnings":`)
	_ = WriteJSON(d.out, d.warnings)
	fmt.Fprintln(d.out, "}")
	return d.Flush()
}

// AppendDecoded appends a frame of a log, after the calls that are inlined into it.
func AppendDecoded(frames []Frame, frame logs.Frame) []Frame {
	base := Frame{
		PC: (*Address)(frame.PC), SP: Address(frame.SP), Module: frame.Module, Offset: (*Address)(frame.Offset), LogLine: frame.Line,
	}
	if len(frame.Calls) == 0 {
		frame.Calls = []symbol.Frame{{}}
	}
	return AppendChain(frames, base, frame.Calls)
}
