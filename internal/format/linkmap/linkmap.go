// Package linkmap reads the MAP files that linkers write. None of them has a
// specification: each reader shows the lines that it relies on.
package linkmap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a MAP file.
const (
	maxLineLength = 1 << 20
	maxFileSize   = 4 << 30
	// maxPipedSize is lower because a pipe's size is not known until it has been read.
	maxPipedSize = 256 << 20
)

var errLongLine = fmt.Errorf("it has a line of more than %d bytes", maxLineLength)

// errUnknown means that the text is not a MAP file of a linker that we know.
var errUnknown = errors.New("it lists no code as the MAP file of GNU ld, gold, lld, MSVC, Keil or IAR does")

// File is what a MAP file says of a program. For Windows, its addresses are RVAs.
type File struct {
	// Sections are the output sections that are loaded, if the linker lists them.
	Sections []Section
	// Stretches are sorted, and do not overlap.
	Stretches []Stretch
	// Program is the name of the linker's output, if it gives one.
	Program string
	// PointerSize is zero if nothing shows it.
	PointerSize int
	Windows     bool
	// Base and TimeStamp are a Windows program's, if the linker gives them.
	Base      uint64
	TimeStamp uint32
}

// Section is an output or input section.
type Section struct {
	Name          string
	Address, Size uint64
	Data          bool
	object        string
}

func (s Section) end() uint64 { return s.Address + s.Size }

// Stretch is a symbol, or a part of an input section that has none.
type Stretch struct {
	// Name is mangled or not, as the linker printed it.
	Name, Object  string
	Address, Size uint64
	Data          bool
	// Whole means that the stretch is just that function or variable. Otherwise,
	// static functions that the file leaves out may follow it inside the stretch.
	Whole bool
	// Aliases are the other names at its address.
	Aliases []string
}

// listing is what a reader gathers.
type listing struct {
	File
	inputs []Section
	// symbols have no size unless the linker gives one.
	symbols []Stretch
	// thumb means that an odd address of code only marks Thumb.
	thumb bool
	// complete means that static functions are listed too.
	complete bool
}

// reader takes one linker's lines, in order.
type reader interface {
	read(line string, into *listing)
}

// formats lists the linkers that announce themselves. GNU's headings are translated, so its format is what remains.
var formats = []struct {
	marks []string
	new   func() reader
}{
	{[]string{"Align Out "}, func() reader { return &lld{} }},
	{[]string{"Timestamp is ", "Preferred load address is ", "Publics by Value"}, func() reader { return &msvc{} }},
	{[]string{"Tool: armlink", "Image Symbol Table", "Memory Map of the image", "Object(Section)"}, func() reader { return newKeil() }},
	{[]string{"IAR ELF Linker", "*** PLACEMENT SUMMARY", "*** ENTRY LIST"}, func() reader { return newIAR() }},
}

// Read reads a MAP file, which may be a pipe. One that is too large is refused before any of it is parsed.
func Read(file fs.File) (*File, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("it is larger than the limit of %d GiB", maxFileSize>>30)
	case info.Mode().IsRegular():
		return Parse(io.LimitReader(file, maxFileSize))
	}
	var pieces []io.Reader
	for range maxPipedSize / maxLineLength {
		piece := make([]byte, maxLineLength)
		n, err := io.ReadFull(file, piece)
		switch pieces = append(pieces, bytes.NewReader(piece[:n])); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return Parse(io.MultiReader(pieces...))
		case err != nil:
			return nil, err
		case !bytes.ContainsAny(piece, "\r\n"):
			return nil, errLongLine
		}
	}
	return nil, fmt.Errorf("it is larger than the limit of %d MiB for a pipe; save it to a file first", maxPipedSize>>20)
}

// Parse reads the text of a MAP file.
func Parse(text io.Reader) (*File, error) {
	lines := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(text, 64<<10), unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineLength)
	lines.Split(splitLines)
	var list listing
	var current reader = &gnu{}
	for announced := false; lines.Scan(); {
		line := strings.TrimRight(strings.ReplaceAll(lines.Text(), "\u00a0", " "), " \t")
		for i := 0; i < len(formats) && !announced && len(list.inputs) == 0; i++ {
			if announced = slices.ContainsFunc(formats[i].marks, func(mark string) bool { return strings.Contains(line, mark) }); announced {
				current, list = formats[i].new(), listing{}
			}
		}
		current.read(line, &list)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, errLongLine
	case err != nil:
		return nil, err
	}
	list.arrange()
	if !slices.ContainsFunc(list.Stretches, func(s Stretch) bool { return !s.Data }) {
		return nil, errUnknown
	}
	return &list.File, nil
}

// splitLines is bufio.ScanLines for which a lone CR also ends a line.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if advance == 0 {
		line = data[:max(len(data)-1, 0)]
	}
	if end := bytes.IndexByte(line, '\r'); end >= 0 {
		return end + 1, line[:end], nil
	} else if advance == 0 {
		return 0, nil, err
	}
	return advance, line, err
}

// cutField splits off the first word of a text.
func cutField(text string) (field, rest string) {
	text = strings.TrimLeft(text, " \t")
	if end := strings.IndexAny(text, " \t"); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

// parseHex reads a number with or without 0x, whose digits IAR groups with apostrophes.
func parseHex(field string) (uint64, bool) {
	n, err := strconv.ParseUint(strings.ReplaceAll(strings.TrimPrefix(field, "0x"), "'", ""), 16, 64)
	return n, err == nil
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// isLoaded is false for an output section that takes no room in memory, whose addresses mean nothing.
// Such a section is at zero, where firmware has its first section or its tightly coupled memory.
func (l *listing) isLoaded(output Section) bool {
	name := output.Name
	if lower := strings.ToLower(name); output.Address == 0 && len(l.Sections) > 0 {
		return strings.Contains(lower, "text") || strings.Contains(lower, "tcm") || strings.Contains(lower, "ram") && !strings.Contains(lower, "frame")
	}
	return !hasAnyPrefix(name, ".debug", ".zdebug", ".comment", ".stab", ".symtab", ".strtab", ".shstrtab", ".tbss", ".xt.", ".xtensa.info",
		".gnu_debug", ".gnu.build.attributes", ".note.gnu.gold", ".gdb_index", ".llvm", ".mdebug", ".pdr", "/DISCARD/") &&
		!strings.HasSuffix(name, ".attributes")
}

// isData goes by a section's name. Firmware calls its code all sorts of things, so any other name may be code.
func isData(name string) bool {
	return hasAnyPrefix(name, ".rodata", ".rdata", ".data", ".bss", ".sdata", ".sbss", ".srodata", ".tdata", ".got", ".eh_fram", ".gcc_except",
		".ARM.ex", ".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors", ".dyn", ".rel", ".interp", ".note", ".hash", ".gnu.hash",
		".gnu.version", ".tm_clone", ".pdata", ".xdata", ".idata", ".edata", ".rsrc", ".CRT", ".tls", ".buildid", ".noinit", ".heap", ".stack",
		"._user_heap", ".isr_vector", ".literal", ".dram", ".flash.rodata", ".sframe", "COMMON", "__libc_") && name != "__libc_freeres_fn"
}
