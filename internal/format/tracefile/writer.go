package tracefile

import (
	"io"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	// flushSize is how much is gathered for one write.
	flushSize = 256 << 10
	// MaxEvents is the most bytes of events to give a Writer at once.
	MaxEvents = 64 << 10
	// maxString keeps a definition inside one chunk. Longer names are cut.
	maxString = 256 << 10
	// maxCallers does the same for a chain of inlined calls.
	maxCallers = 4096
)

// Writer writes a trace. After an error it only counts the calls that it is given.
type Writer struct {
	// Header may be added to until Close.
	Header Header
	// Hurry leaves events unpacked if they are small enough as they are.
	Hurry bool

	file        io.WriterAt
	length      int64
	err         error
	pending     []byte
	definitions []byte
	sequences   map[uint32]uint32
	strings     map[string]uint64
	packer      packer
}

// NewWriter writes the header of a trace that is marked as unfinished.
func NewWriter(file io.WriterAt, header Header) (*Writer, error) {
	w := &Writer{Header: header, file: file, length: BlockSize, sequences: map[uint32]uint32{}, strings: map[string]uint64{"": 0}}
	w.Header.Flags |= Unfinished
	return w, w.writeHeader()
}

func (w *Writer) writeHeader() error {
	w.Header.Blocks = uint32(w.length / BlockSize)
	_, err := w.file.WriteAt(w.Header.Bytes(), 0)
	return err
}

// Definitions copies definitions that the runtime wrote.
func (w *Writer) Definitions(data []byte) {
	if len(w.definitions)+len(data) > MaxEvents {
		w.endDefinitions()
	}
	w.definitions = append(w.definitions, data...)
}

func (w *Writer) define(tag uint64, fields []byte) {
	w.Definitions(appendBytes(cursor.AppendULEBs(nil, tag), fields))
}

func (w *Writer) endDefinitions() {
	if len(w.definitions) > 0 {
		w.chunk(KindDefinitions, Origin{}, w.definitions)
		w.definitions = w.definitions[:0]
	}
}

// Process defines a process.
func (w *Writer) Process(p Process) {
	w.define(tagProcess, appendBytes(cursor.AppendULEBs(nil, uint64(p.ID), uint64(p.PID)), p.Program))
}

// Clock adds a sample of a process's clock.
func (w *Writer) Clock(c Clock) {
	w.define(tagClock, cursor.AppendULEBs(nil, uint64(c.Process), c.Ticks, c.Nanoseconds))
}

// Gap says that some calls are missing.
func (w *Writer) Gap(g Gap) {
	w.Header.Flags |= HasGaps
	w.define(tagGap, appendBytes(appendBytes(cursor.AppendULEBs(nil, uint64(g.PID)), g.Path), g.Why))
}

// Selection says which functions are recorded.
func (w *Writer) Selection(s Selection) {
	w.define(tagSelection, appendTexts(appendTexts(nil, s.Only), s.Exclude))
}

// Patched says what became of a file's functions.
func (w *Writer) Patched(p Patched) {
	w.define(tagPatched, cursor.AppendULEBs(appendBytes(nil, p.Path), p.Functions, p.Inexact, p.LeftAlone))
}

// Crash says that a process has crashed.
func (w *Writer) Crash(c Crash) {
	w.define(tagCrash, appendBytes(appendBytes(cursor.AppendULEBs(nil, uint64(c.PID), uint64(c.Thread)), c.Signal), c.Kind))
}

// Name names a site.
func (w *Writer) Name(name Name) {
	flags := siteInlined*oneIf(name.Inlined) | siteInexact*oneIf(name.Inexact) | siteImported*oneIf(name.Imported)
	callers := name.Callers[:min(len(name.Callers), maxCallers)]
	fields := cursor.AppendULEBs(w.appendPlace(cursor.AppendULEBs(nil, uint64(name.Site), flags), name.Callee), uint64(len(callers)))
	for _, caller := range callers {
		fields = w.appendPlace(fields, caller)
	}
	w.define(tagName, fields)
	if name.Linkage != "" && name.Linkage != name.Callee.Function {
		w.define(tagLinkage, cursor.AppendULEBs(nil, w.intern(name.Linkage)))
	}
}

func (w *Writer) appendPlace(data []byte, p Place) []byte {
	return cursor.AppendULEBs(data, w.intern(p.Function), w.intern(p.File), uint64(p.Line))
}

func (w *Writer) intern(text string) uint64 {
	n, ok := w.strings[text]
	if !ok {
		n = uint64(len(w.strings))
		w.strings[text] = n
		w.define(tagString, []byte(text[:min(len(text), maxString)]))
	}
	return n
}

// Events adds whole events to a thread's stream, after the definitions given so far.
func (w *Writer) Events(origin Origin, events []byte) {
	w.endDefinitions()
	if !w.Hurry || !isCompact(events) {
		if packed, worthwhile := w.packer.pack(events); worthwhile {
			w.chunk(KindPacked, origin, packed)
			return
		}
	}
	w.chunk(KindEvents, origin, events)
}

// EndStream frees what is kept for a stream that will have no more events.
func (w *Writer) EndStream(stream uint32) { delete(w.sequences, stream) }

func (w *Writer) chunk(kind Kind, origin Origin, contents []byte) {
	w.pending = appendChunk(w.pending, kind, origin, w.sequences[origin.Stream], contents)
	w.sequences[origin.Stream]++
	if len(w.pending) >= flushSize {
		w.write()
	}
}

// write writes the pending chunks.
func (w *Writer) write() {
	if !w.extend(w.pending) {
		w.salvage()
	}
	w.pending = w.pending[:0]
}

// extend adds to the file, unless a write has failed.
func (w *Writer) extend(data []byte) bool {
	if w.err != nil {
		return false
	}
	if _, err := w.file.WriteAt(data, w.length); err != nil {
		w.err = err
		return false
	}
	w.length += int64(len(data))
	return true
}

// salvage writes as many of the pending chunks as fit, and counts the calls in the others.
func (w *Writer) salvage() {
	if w.Header.Flags&WriteFailed == 0 {
		failure := w.err
		w.err = nil
		defer func() {
			w.err, w.Header.Flags = failure, w.Header.Flags|WriteFailed
			_ = w.writeHeader() // The first error is the one to report.
		}()
	}
	var unpacker Unpacker
	for rest := w.pending; ; {
		chunk, err := ParseChunk(rest)
		if err != nil {
			return // There is only padding left.
		}
		if events := rest[ChunkHeaderSize:][:chunk.Length]; !w.extend(rest[:chunk.Size]) && chunk.Kind != KindDefinitions {
			if chunk.Kind == KindPacked {
				events, _ = unpacker.Unpack(events)
			}
			calls, _ := Tally(events)
			w.Header.Lost += calls
		}
		rest = rest[chunk.Size:]
	}
}

// Flush writes all that was given.
func (w *Writer) Flush() {
	if w.endDefinitions(); len(w.pending) > 0 {
		w.write()
	}
}

// Length returns how many bytes of the file are whole chunks.
func (w *Writer) Length() int64 { return w.length }

// Close finishes the trace, and returns the first error in writing it.
func (w *Writer) Close() error {
	w.Flush()
	w.pending = append(w.pending, make([]byte, -w.length&(BlockSize-1))...)
	w.write()
	w.Header.Flags &^= Unfinished
	if err := w.writeHeader(); w.err == nil {
		w.err = err
	}
	return w.err
}
