// Package apport finds the core in a report of Ubuntu's apport, as /var/crash holds
// them. See doc/data-format.tex and problem_report.py in apport's source.
//
// A report is fields of text, then fields of compressed bytes. Each line of the
// latter is base64 by itself, with its own padding.
//
//	ProblemType: Crash
//	Date: Fri Jan  1 02:34:41 2027
//	CoreDump: base64
//	 H4sICAAAAAAC/0NvcmVEdW1wAA==
//	 7d0JfFTV...
package apport

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// maxPreamble bounds the fields that come before the core. They usually take under 100 KiB.
	maxPreamble = 64 << 20
	// pieceSize is how much of a line is decoded at once. Base64 needs a multiple of four.
	pieceSize = 64 << 10
)

// errNoCore means that a report is of something else, such as a Python exception.
var errNoCore = errors.New("it is an apport report that holds no core")

// Report is what a report says up to its core.
type Report struct {
	// Date is the second in which it was begun, read as local time since it names no zone. It may be zero.
	Date time.Time
	// Core yields the core, still compressed.
	Core io.Reader
}

// Is reports whether data starts as a report does.
func Is(data []byte) bool { return bytes.HasPrefix(data, []byte("ProblemType: ")) }

// Read reads a report as far as the start of its core.
func Read(input io.Reader) (Report, error) {
	var report Report
	lines := bufio.NewReaderSize(input, pieceSize)
	for size, atStart := 0, true; size <= maxPreamble; {
		piece, err := lines.ReadSlice('\n')
		switch {
		case errors.Is(err, io.EOF):
			return Report{}, errNoCore
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return Report{}, err
		}
		if date, ok := bytes.CutPrefix(piece, []byte("Date:")); ok && atStart {
			report.Date, _ = time.ParseInLocation(time.ANSIC, string(bytes.TrimSpace(date)), time.Local)
		}
		if coding, ok := bytes.CutPrefix(piece, []byte("CoreDump:")); ok && atStart && string(bytes.TrimSpace(coding)) == "base64" {
			report.Core = &field{lines: lines}
			return report, nil
		}
		size, atStart = size+len(piece), err == nil
	}
	return Report{}, fmt.Errorf("it is an apport report with more than the limit of %d MiB before its core", maxPreamble>>20)
}

// field decodes a field of bytes.
type field struct {
	lines   *bufio.Reader
	midLine bool
	buffer  []byte
	// unread is the end of buffer.
	unread []byte
	err    error
}

func (f *field) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		f.err = f.decodePiece()
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

// decodePiece returns io.EOF at the end of the field.
func (f *field) decodePiece() error {
	wasMidLine := f.midLine
	if !wasMidLine {
		if indent, err := f.lines.ReadByte(); err != nil {
			return err
		} else if indent != ' ' {
			return io.EOF
		}
	}
	piece, err := f.lines.ReadSlice('\n')
	if f.midLine = errors.Is(err, bufio.ErrBufferFull); f.midLine {
		err = nil
	} else if err != nil {
		// A report that is cut short may end inside a group of four.
		piece = piece[:len(piece)&^3]
	}
	var damage error
	if f.buffer, damage = base64.StdEncoding.AppendDecode(f.buffer[:0], piece); damage != nil {
		return errors.New("its CoreDump field is not base64")
	}
	// apport writes no empty line, and an endless run of them must not hold us.
	if f.unread = f.buffer; len(f.buffer) == 0 && !wasMidLine && err == nil {
		return io.EOF
	}
	return err
}
