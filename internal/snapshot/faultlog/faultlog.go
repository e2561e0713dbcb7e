// Package faultlog makes a snapshot from what a microcontroller's fault handler prints: registers, and words of the stack.
//
// It knows no layout. A value is a number after a register's label, and a row is a run of words, most often after
// their address. Neighbouring lines that have either make a dump, whatever else is on them or between them.
// A phrase is a line that names a cause in words, with no number.
package faultlog

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// Limits on one dump.
const (
	// MaxLines bounds its lines. At one word to a line, that is a stack of 256 KiB.
	MaxLines = 1 << 16
	// MaxLineLength is that of the longest line that is read.
	MaxLineLength = 4096
	// MaxGap is how many other lines may come in a row, as where RT-Thread lists its threads before the cause.
	MaxGap = 64
	// proseWeight is how many of those a line counts for if it has no long number.
	proseWeight = 8
	// maxValues is several times the registers of any CPU.
	maxValues = 512
)

// Place is where a line is: its number, and its end in some text of the caller's.
type Place struct {
	Line int
	End  int64
}

// entry is what one line adds to a dump.
type entry struct {
	Place
	values []value
	// row is nil unless the line has words of memory.
	row *row
	// phrase is set if its one value is only what the line says in words.
	phrase bool
	// lead is its words without the numbers, which is the same each time that one statement prints.
	lead     string
	afterGap bool
	fileHash string
	// scanned marks a list that the firmware has made of all that looks like a return address.
	scanned bool
	// encoded is a piece of a Zephyr core dump.
	encoded []byte
}

// Reader gathers lines into dumps.
type Reader struct {
	arch    *cpu.Arch
	entries []entry
	gap     int
	// values counts those of the entries, and first holds the earliest entry with each name.
	values int
	first  map[string]int
	// rows holds the first number of each row.
	rows map[uint64]bool
	// columns are the labels on the last line, if it was the head of a table.
	columns []string
	// heading is the last line that spoke of the stack.
	heading string
}

// NewReader returns a reader of the dumps of a CPU that has Firmware.
func NewReader(arch *cpu.Arch) *Reader {
	return &Reader{arch: arch, first: map[string]int{}, rows: map[uint64]bool{}}
}

// IsOpen reports whether a dump may have begun.
func (r *Reader) IsOpen() bool { return len(r.entries) > 0 }

// Names reports whether a line has a register's label and value, or is the head of a table of them.
func (r *Reader) Names(text string) bool {
	values, columns := readValues(r.arch, normalize(text))
	return len(values) > 0 || len(columns) > 0
}

// Weight is how far a line moves a dump towards MaxGap. It is zero for one that may be part of it.
func (r *Reader) Weight(text string) int {
	alone := Reader{arch: r.arch, heading: "stack"}
	if _, ok := alone.parse(normalize(text)); ok || len(alone.columns) > 0 {
		return 0
	}
	return weightOf(text)
}

func weightOf(text string) int {
	const longNumber = 8
	if slices.ContainsFunc(strings.FieldsFunc(text, func(c rune) bool { return c > 'f' || !isHex(byte(c)) }), func(run string) bool { return len(run) >= longNumber }) {
		return 1
	}
	return proseWeight
}

// Read takes a line, with no colours in it. It returns the dump that the line shows to be over, or nil.
func (r *Reader) Read(text string, at Place) (finished *Dump) {
	if text = normalize(text); strings.TrimSpace(text) == "" {
		return nil
	}
	e, ok := r.parse(text)
	if !ok {
		if r.gap += weightOf(text); r.gap > MaxGap && r.IsOpen() {
			return r.Finish()
		}
		return nil
	}
	e.Place, e.afterGap, r.gap = at, r.gap > 0, 0
	if r.startsAnother(&e) {
		start := r.startOfNext()
		carried := slices.Clone(r.entries[start:])
		r.entries = r.entries[:start]
		finished = r.Finish()
		for _, earlier := range carried {
			r.add(earlier)
		}
	}
	r.add(e)
	return finished
}

// IsLast reports whether a line is the latest that was part of a dump.
func (r *Reader) IsLast(line int) bool { return r.IsOpen() && r.entries[len(r.entries)-1].Line == line }

// SoFar returns the dump in hand as if it ended here, or nil.
func (r *Reader) SoFar() *Dump { return newDump(r.arch, r.entries) }

// Finish ends the dump in hand. It returns nil if that was none after all.
func (r *Reader) Finish() *Dump {
	entries := r.entries
	r.entries, r.values, r.gap = nil, 0, 0
	clear(r.first)
	clear(r.rows)
	return newDump(r.arch, entries)
}

func normalize(text string) string {
	if len(text) > MaxLineLength {
		return "-"
	}
	return strings.ReplaceAll(strings.ToLower(text), "：", ":")
}

func (r *Reader) parse(text string) (e entry, ok bool) {
	columns := r.columns
	e.values, r.columns = readValues(r.arch, text)
	e.lead = leadOf(text)
	if _, hash, found := strings.Cut(text, "elf file sha256:"); found {
		hash = strings.TrimSpace(hash)
		e.fileHash = hash[:hexRun(hash)]
		return e, true
	}
	if e.encoded = readEncoded(text); e.encoded != nil || len(e.values) > 0 {
		e.values = append(e.values, r.phraseIn(text)...)
		return e, true
	}
	if e.values = underColumns(columns, text); len(e.values) > 0 {
		return e, true
	}
	if e.scanned = strings.Contains(text, "addr2line"); e.scanned {
		return e, true
	}
	if strings.Contains(text, "trace") || strings.Contains(text, "call") {
		r.heading = ""
	} else if e.row = readRow(text, r.arch.PointerSize); e.row != nil {
		e.row.heading = r.heading
		return e, len(e.row.fields) > 1 || r.heading != "" || speaksOfStack(e.lead)
	} else if speaksOfStack(e.lead) {
		r.heading = e.lead
	}
	e.values = r.phraseIn(text)
	e.phrase = len(e.values) > 0
	return e, e.phrase
}

func (r *Reader) phraseIn(text string) []value {
	if phrase := r.arch.Firmware.Phrase; phrase != nil {
		if name := phrase(text); name != "" {
			return []value{{Labelled: cpu.Labelled{Name: name}}}
		}
	}
	return nil
}

func speaksOfStack(lead string) bool {
	return strings.Contains(lead, "stack") || strings.Contains(lead, "sp ")
}

func (r *Reader) add(e entry) {
	for _, v := range e.values {
		if _, seen := r.first[v.Name]; !seen {
			r.first[v.Name] = len(r.entries)
		}
	}
	if address, ok := e.row.address(); ok {
		r.rows[address] = true
	}
	r.entries, r.values = append(r.entries, e), r.values+len(e.values)
}

// startsAnother reports whether a line repeats what the dump already has, and so begins the next.
// NuttX prints some registers twice in one dump, but in other words the second time.
func (r *Reader) startsAnother(e *entry) bool {
	if len(r.entries) >= MaxLines || r.values >= maxValues {
		return true
	}
	pcAt, hasPC := r.first[r.arch.RegisterNames[r.arch.PC]]
	if address, ok := e.row.address(); ok && hasPC {
		// CmBacktrace has its rows first.
		isRow := func(e entry) bool { _, ok := e.row.address(); return ok }
		return r.rows[address] && r.entries[len(r.entries)-1].row == nil && slices.ContainsFunc(r.entries[:pcAt], isRow) ||
			r.entries[0].row != nil && r.entries[0].lead == e.lead
	}
	return slices.ContainsFunc(e.values, func(v value) bool {
		at, seen := r.first[v.Name]
		if !seen || v.isPhrase() {
			return false
		}
		earlier := &r.entries[at]
		before := earlier.values[slices.IndexFunc(earlier.values, func(other value) bool { return other.Name == v.Name })]
		if isException := r.arch.Firmware.IsExceptionReturn; isException != nil && isException(v.Value) != isException(before.Value) && v.Name == r.arch.RegisterNames[r.arch.LR] {
			return false
		}
		// A handler may print its own flags and stack pointer too.
		if slices.Index(r.arch.RegisterNames, v.Name) == int(r.arch.Flags) {
			return at == 0
		}
		if strings.HasSuffix(v.Name, r.arch.RegisterNames[r.arch.SP]) {
			return earlier.lead == e.lead && before.Value == v.Value && at == 0
		}
		return before.Value != v.Value || earlier.lead == e.lead
	})
}

// startOfNext returns where the last few phrases begin, if they are the heading of the next dump.
func (r *Reader) startOfNext() int {
	start := len(r.entries)
	for i := start - 1; i > 0 && r.entries[i].phrase && r.entries[0].phrase; i-- {
		if r.entries[i].afterGap || r.entries[i].lead == r.entries[0].lead {
			start = i
		}
	}
	return start
}
