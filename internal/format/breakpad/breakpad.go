// Package breakpad reads Breakpad's text symbol files: functions, lines, inlined
// calls and unwind records. Addresses count from where the module is loaded.
//
// It follows Breakpad's docs/symbol_files.md. A record that cannot be read is
// passed over. Everything is safe for concurrent use.
package breakpad

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/postfix"
)

const byteOrderMark = "\xef\xbb\xbf"

// Header says which module a file describes.
type Header struct {
	OS, CPU string
	// ID is a PDB's GUID and age, or is made of the start of a build ID.
	ID string
	// CodeID is a PE file's time stamp and size, or a whole build ID. It may be empty.
	CodeID string
}

// File is a symbol file.
type File struct {
	Header
	// End is past the last address that it describes.
	End uint64

	files     map[uint64][]byte
	origins   map[uint64]origin
	functions []function
	publics   []stretch
	cfi       []stretch
	frames    *postfix.Frames
}

// stretch is a record's addresses, and its text: a name, or the lines of an unwind table.
type stretch struct {
	start, size uint64
	text        []byte
}

// origin is a function that was inlined. Older files give the file that it is in.
type origin struct {
	name    []byte
	file    uint64
	hasFile bool
}

// Is reports whether data starts as a symbol file does.
func Is(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(data, []byte(byteOrderMark)), []byte("MODULE "))
}

// parseHeader reads only the first lines of a file.
func parseHeader(data []byte) (Header, error) {
	line, rest := nextLine(bytes.TrimPrefix(data, []byte(byteOrderMark)))
	isModule := line.take("MODULE ")
	h := Header{OS: strings.ToLower(string(line.word())), CPU: string(line.word()), ID: strings.ToUpper(string(line.word()))}
	if !isModule || h.ID == "" {
		return Header{}, errors.New("its MODULE line is cut short")
	}
	for line, rest = nextLine(rest); line.take("INFO "); line, rest = nextLine(rest) {
		if line.take("CODE_ID ") {
			h.CodeID = strings.ToUpper(string(line.word()))
		}
	}
	return h, nil
}

// Parse indexes a file. A function's lines are read when an address first falls in it.
func Parse(data []byte) (*File, error) {
	header, err := parseHeader(data)
	if err != nil {
		return nil, err
	}
	f := &File{Header: header, files: map[uint64][]byte{}, origins: map[uint64]origin{}}
	var frames []postfix.Frame
	// A last line with no end was cut short, and its numbers may be too.
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	for len(data) > 0 {
		start := data
		var line fields
		switch line, data = nextLine(data); {
		case line.take("FILE "):
			number := line.decimal()
			f.files[number] = line.rest
		case line.take("INLINE_ORIGIN "):
			f.addOrigin(line)
		case line.take("FUNC "):
			data = f.addFunction(line, data)
		case line.take("PUBLIC "):
			line.take("m ")
			if address, _ := line.hex(), line.hex(); !line.failed {
				f.publics = append(f.publics, stretch{start: address, text: line.rest})
			}
		case line.take("STACK CFI INIT "):
			data = skipLines(data, isCFIChange)
			if table := (stretch{line.hex(), line.hex(), start[:len(start)-len(data)]}); !line.failed {
				f.cfi = append(f.cfi, table)
			}
		case line.take("STACK WIN "):
			if frame, ok := readFrame(line); ok {
				frames = append(frames, frame)
			}
		}
	}
	f.finish(frames)
	return f, nil
}

func (f *File) addOrigin(line fields) {
	number := line.decimal()
	ahead := line
	ahead.take("-")
	if file := ahead.decimal(); !ahead.failed && len(ahead.rest) > 0 {
		f.origins[number] = origin{ahead.rest, file, line.rest[0] != '-'}
	} else {
		f.origins[number] = origin{name: line.rest}
	}
}

func (f *File) addFunction(line fields, data []byte) (rest []byte) {
	line.take("m ")
	rest = skipLines(data, isInFunction)
	if start, size, _ := line.hex(), line.hex(), line.hex(); !line.failed && size > 0 {
		f.functions = append(f.functions, function{stretch{start, size, line.rest}, &body{text: data[:len(data)-len(rest)]}})
	}
	return rest
}

func isInFunction(line []byte) bool {
	return line[0] >= '0' && line[0] <= '9' || line[0] >= 'a' && line[0] <= 'f' || bytes.HasPrefix(line, []byte("INLINE "))
}

func isCFIChange(line []byte) bool {
	return bytes.HasPrefix(line, []byte("STACK CFI ")) && !bytes.HasPrefix(line, []byte("STACK CFI INIT "))
}

func (f *File) finish(frames []postfix.Frame) {
	for _, frame := range frames {
		f.End = max(f.End, uint64(frame.Start)+uint64(frame.Size))
	}
	// FrameData says more than an FPO record for the same code, so it goes last.
	slices.SortStableFunc(frames, func(a, b postfix.Frame) int { return min(len(a.Program), 1) - min(len(b.Program), 1) })
	f.frames = postfix.NewFrames(frames)
	f.functions = sortStretches(f.functions)
	f.publics, f.cfi = sortStretches(f.publics), sortStretches(f.cfi)
	f.End = max(f.End, lastEnd(f.functions), lastEnd(f.cfi))
	f.sizePublics()
	f.End = max(f.End, lastEnd(f.publics))
}

// sizePublics ends each public at the next symbol, or sooner if its unwind table says so.
func (f *File) sizePublics() {
	for i := range f.publics {
		p := &f.publics[i]
		end := max(f.End, p.start+1)
		if i+1 < len(f.publics) {
			end = f.publics[i+1].start
		}
		if next := firstAfter(f.functions, p.start); next < len(f.functions) {
			end = min(end, f.functions[next].start)
		}
		// On Windows a function may have several tables.
		if table := covering(f.cfi, p.start); table != nil && f.OS != "windows" {
			end = min(end, table.start+table.size)
		}
		p.size = end - p.start
	}
}
