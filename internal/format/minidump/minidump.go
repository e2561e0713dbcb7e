// Package minidump reads the minidump format of Microsoft's minidumpapiset.h, with
// the Linux additions of Breakpad's minidump_format.h and those of our C runtime,
// which docs/runtime.md describes.
package minidump

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// StreamType names a stream.
type StreamType uint32

// The streams that we read.
const (
	threadList     StreamType = 3
	moduleList     StreamType = 4
	memoryList     StreamType = 5
	exception      StreamType = 6
	systemInfo     StreamType = 7
	threadExList   StreamType = 8
	memory64List   StreamType = 9
	unloadedList   StreamType = 14
	miscInfo       StreamType = 15
	memoryInfoList StreamType = 16
	threadNames    StreamType = 24

	CrashpadInfo      StreamType = 0x43500001
	BreakpadAssertion StreamType = 0x47670002
	LinuxStatus       StreamType = 0x47670004
	LinuxCommandLine  StreamType = 0x47670006
	LinuxMaps         StreamType = 0x47670009
	RuntimeInfo       StreamType = 0x42540001
	packedMemory      StreamType = 0x42540002
)

const (
	signature, bigEndianSignature = "MDMP", "PMDM"

	formatVersion = 0xa793
	// runtimeVersion is the newest version of our own streams.
	runtimeVersion = 1
	// maxStringSize is that of Windows's longest path, in bytes.
	maxStringSize = 64 << 10
	// maxTextSize bounds all strings together, as many entries may share one.
	maxTextSize = 64 << 20
)

// The processor architectures of a System.
const (
	X86        = 0
	MIPS       = 1
	ARM        = 5
	AMD64      = 9
	X86OnWin64 = 10
	ARM64      = 12
	// OldARM64 is Breakpad's own number, from before Microsoft had one.
	OldARM64 = 0x8003
	RISCV32  = 0x8005
	RISCV64  = 0x8006
)

// The platforms of a System.
const (
	WindowsNT = 2
	MacOS     = 0x8101
	IOS       = 0x8102
	Linux     = 0x8201
	Android   = 0x8203
)

// File is a minidump. Its byte slices are views of the file.
type File struct {
	// Order is that of its numbers and of its memory: the writer's own.
	Order cursor.Order
	// Time is when it was written, in seconds since 1970, or zero.
	Time uint32
	// Processor and Platform describe the machine, which need not be what the process ran as.
	Processor uint16
	Platform  uint32
	// Version is the system's major and minor version and its build, and ServicePack the words that go with them.
	Version     [3]uint32
	ServicePack string
	// Process is zero if it is not given.
	Process   uint32
	Threads   []Thread
	Modules   []Module
	Memory    []Range
	Regions   []Region
	Exception *Exception
	// Unloaded holds the last few modules that were unloaded.
	Unloaded  []Module
	Assertion *Assertion
	// CutShort is set if something that the dump refers to lies past its end.
	CutShort bool

	data     []byte
	streams  map[StreamType][]byte
	textSize int
}

// Is reports whether data starts as a minidump does.
func Is(data []byte) bool {
	return bytes.HasPrefix(data, []byte(signature)) || bytes.HasPrefix(data, []byte(bigEndianSignature))
}

// Parse reads a minidump. Of one that is cut short, it reads what is there.
func Parse(data []byte) (*File, error) {
	f := &File{data: data, streams: map[StreamType][]byte{}}
	if err := f.read(); err != nil {
		return nil, err
	}
	return f, f.readPackedMemory()
}

// Extent returns the most that a dump which starts with head can hold, or zero if head does not tell.
func Extent(head []byte) (uint64, error) {
	f := &File{data: head, streams: map[StreamType][]byte{}}
	// No more bytes can mend damage, unless it comes of a cut.
	if err := f.read(); !f.CutShort {
		return uint64(len(head)), err
	}
	list := f.open(memory64List)
	count, end := list.U64(), list.U64()
	if list.Err() != nil || count > uint64(list.Left()/16) {
		return 0, nil
	}
	for c := range entries(list, count, 16) {
		c.Skip(8)
		end += min(c.U64(), ^end)
	}
	// All else is reached by offsets of 32 bits.
	return max(end, 1<<32), nil
}

func (f *File) read() error {
	if err := f.readDirectory(); err != nil {
		return err
	}
	if c := f.open(RuntimeInfo); c.U32() > runtimeVersion {
		return errors.New("a newer backtrail runtime wrote it; read it with a newer backtrail")
	}
	c := f.open(systemInfo)
	f.Processor = c.U16()
	c.Skip(6)
	f.Version = [3]uint32{c.U32(), c.U32(), c.U32()}
	if f.Platform = c.U32(); c.Err() != nil {
		return errors.New("it is cut short or damaged: it does not say what kind of machine it is from")
	}
	f.ServicePack = f.text(uint64(c.U32()))
	f.readProcess()
	f.readThreads()
	f.readModules()
	f.readUnloaded()
	f.readException()
	f.readAssertion()
	f.readMemory()
	f.readRegions()
	if f.textSize > maxTextSize {
		return fmt.Errorf("it is damaged: its names take more than the limit of %d MiB", maxTextSize>>20)
	}
	return nil
}

func (f *File) readDirectory() error {
	if bytes.HasPrefix(f.data, []byte(bigEndianSignature)) {
		f.Order = cursor.Big
	}
	c := cursor.At(f.data, f.Order, 4)
	version, count, directory := uint16(c.U32()), c.U32(), c.U32()
	c.Skip(4)
	if f.Time = c.U32(); c.Err() != nil || !Is(f.data) {
		return errors.New("it is cut short inside its header")
	}
	if version != formatVersion {
		return fmt.Errorf("its header is damaged: the version is %#x, not %#x", version, formatVersion)
	}
	c.Seek(uint64(directory))
	for ; count > 0 && c.Err() == nil; count-- {
		if kind, stream := StreamType(c.U32()), f.location(&c); len(f.streams[kind]) == 0 {
			f.streams[kind] = stream
		}
	}
	f.CutShort = f.CutShort || c.Err() != nil
	return nil
}

// Stream returns a stream's bytes, or none.
func (f *File) Stream(kind StreamType) []byte { return f.streams[kind] }

func (f *File) open(kind StreamType) cursor.Cursor { return cursor.New(f.streams[kind], f.Order) }

// location reads a MINIDUMP_LOCATION_DESCRIPTOR, and returns what it points to.
func (f *File) location(c *cursor.Cursor) []byte {
	size, offset := c.U32(), c.U32()
	return f.slice(uint64(offset), uint64(size))
}

// slice returns as much of a part of the file as there is. Offset zero stands for nothing.
func (f *File) slice(offset, size uint64) []byte {
	if offset == 0 || size == 0 {
		return nil
	}
	c := cursor.At(f.data, f.Order, offset)
	f.CutShort = f.CutShort || size > uint64(c.Left())
	return c.Bytes(min(size, uint64(c.Left())))
}

// text returns the MINIDUMP_STRING at an offset.
func (f *File) text(offset uint64) string {
	c := cursor.New(f.slice(offset, 4), f.Order)
	data := f.slice(offset+4, uint64(min(c.U32(), maxStringSize)))
	if f.textSize = min(f.textSize+len(data), maxTextSize+1); f.textSize > maxTextSize {
		return ""
	}
	return f.fromUTF16(data)
}

// fromUTF16 decodes text up to its NUL, if it has one.
func (f *File) fromUTF16(data []byte) string {
	order := unicode.LittleEndian
	if f.Order == cursor.Big {
		order = unicode.BigEndian
	}
	text, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data)
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}
