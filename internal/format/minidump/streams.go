package minidump

import (
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Thread is one entry of the thread list.
type Thread struct {
	ID   uint32
	Name string
	// TEB is the address of its Windows thread environment block.
	TEB uint64
	// Context is a CONTEXT structure.
	Context []byte
}

// Module is one entry of the module list.
type Module struct {
	Path                      string
	Base                      uint64
	Size, Checksum, Timestamp uint32
	// VersionHigh and VersionLow are the halves of its file version.
	VersionHigh, VersionLow uint32
	// CodeView is the record that identifies the build, if there is one.
	CodeView []byte
}

// Exception is why the dump was written. On Linux, Code is the signal, Flags its
// si_code and Address its si_addr.
type Exception struct {
	Thread      uint32
	Code, Flags uint32
	Address     uint64
	Parameters  []uint64
	// Context is the thread's at the exception. The thread list may have it in a handler.
	Context []byte
}

// Assertion is Breakpad's MDRawAssertionInfo: a failed check for which it made up an exception.
type Assertion struct {
	Expression, Function string
	Type                 uint32
}

// The types of Assertion.
const (
	InvalidParameter = 1
	PureVirtualCall  = 2
)

// list yields the whole entries of a stream that is a count and an array.
func (f *File) list(kind StreamType, entrySize uint64) iter.Seq[*cursor.Cursor] {
	c := f.open(kind)
	count := uint64(c.U32())
	// Some versions of Breakpad align the array to 8 bytes.
	if uint64(c.Left()) == count*entrySize+4 {
		c.Skip(4)
	}
	return entries(c, count, entrySize)
}

func entries(c cursor.Cursor, count, entrySize uint64) iter.Seq[*cursor.Cursor] {
	return func(yield func(*cursor.Cursor) bool) {
		for range min(count, uint64(c.Left())/entrySize) {
			if entry := c.Sub(entrySize); !yield(&entry) {
				return
			}
		}
	}
}

func (f *File) readProcess() {
	const hasProcessID = 1
	c := f.open(miscInfo)
	if c.Skip(4); c.U32()&hasProcessID != 0 {
		f.Process = c.U32()
	}
}

func (f *File) readThreads() {
	names := map[uint32]string{}
	for c := range f.list(threadNames, 12) {
		id := c.U32()
		names[id] = f.text(c.U64())
	}
	threads := f.list(threadList, 48)
	if f.Stream(threadList) == nil {
		threads = f.list(threadExList, 64)
	}
	for c := range threads {
		thread := Thread{ID: c.U32()}
		c.Skip(12)
		thread.TEB = c.U64()
		f.Memory = append(f.Memory, Range{c.U64(), f.location(c)})
		thread.Name, thread.Context = names[thread.ID], f.location(c)
		f.Threads = append(f.Threads, thread)
	}
}

func (f *File) readModules() {
	const fixedFileInfoSize, fixedFileInfoSignature = 52, 0xfeef04bd
	for c := range f.list(moduleList, 108) {
		m := Module{Base: c.U64(), Size: c.U32()}
		m.Checksum = c.U32()
		m.Timestamp, m.Path = c.U32(), f.text(uint64(c.U32()))
		if info := c.Sub(fixedFileInfoSize); info.U32() == fixedFileInfoSignature {
			info.Skip(4)
			m.VersionHigh, m.VersionLow = info.U32(), info.U32()
		}
		m.CodeView = f.location(c)
		f.Modules = append(f.Modules, m)
	}
}

func (f *File) readUnloaded() {
	// Windows remembers 64.
	const leastEntrySize, mostEntries = 24, 1024
	c := f.open(unloadedList)
	headerSize, entrySize, count := c.U32(), c.U32(), c.U32()
	c.Seek(uint64(headerSize))
	for c := range entries(c, uint64(min(count, mostEntries)), uint64(max(entrySize, leastEntrySize))) {
		f.Unloaded = append(f.Unloaded, Module{Base: c.U64(), Size: c.U32(), Checksum: c.U32(), Timestamp: c.U32(), Path: f.text(uint64(c.U32()))})
	}
}

func (f *File) readAssertion() {
	const textSize = 256
	c := f.open(BreakpadAssertion)
	a := &Assertion{Expression: f.fromUTF16(c.Bytes(textSize)), Function: f.fromUTF16(c.Bytes(textSize))}
	c.Skip(textSize + 4) // the file and line, which are in the C library
	if a.Type = c.U32(); c.Err() == nil {
		f.Assertion = a
	}
}

func (f *File) readException() {
	const maxParameters = 15
	c := f.open(exception)
	e := &Exception{Thread: c.U32()}
	c.Skip(4)
	e.Code, e.Flags = c.U32(), c.U32()
	c.Skip(8)
	e.Address = c.U64()
	count := min(c.U32(), maxParameters)
	c.Skip(4)
	parameters := c.Sub(8 * maxParameters)
	for range count {
		e.Parameters = append(e.Parameters, parameters.U64())
	}
	if e.Context = f.location(&c); c.Err() == nil {
		f.Exception = e
	}
}
