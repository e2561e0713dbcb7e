package pe

import (
	stdpe "debug/pe"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	debugEntrySize = 28
	debugCodeView  = 2
)

// DebugID ties an image to its PDB. The zero value means that there is none.
type DebugID struct {
	// GUID is in the order in which it is printed.
	GUID [16]byte
	Age  uint32
}

// ReadGUID consumes a GUID, whose first three fields are stored little-endian.
func ReadGUID(c *cursor.Cursor) (guid [16]byte) {
	copy(guid[:], c.Bytes(16))
	slices.Reverse(guid[0:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return guid
}

// String returns the ID as symbol servers and Breakpad write it.
func (id DebugID) String() string { return fmt.Sprintf("%X%X", id.GUID[:], id.Age) }

// Bytes returns the GUID followed by the age, or nil for the zero ID.
func (id DebugID) Bytes() []byte {
	if id == (DebugID{}) {
		return nil
	}
	return binary.BigEndian.AppendUint32(id.GUID[:], id.Age)
}

// CodeView is an image's record of its PDB.
type CodeView struct {
	ID DebugID
	// Path is where the linker wrote the PDB. It is empty in MinGW's build IDs.
	Path string
}

// ParseCodeView reads an RSDS record. Any other gives the zero value.
func ParseCodeView(record []byte) CodeView {
	c := cursor.New(record, cursor.Little)
	magic, id := string(c.Bytes(4)), DebugID{ReadGUID(&c), c.U32()}
	if magic != "RSDS" || c.Err() != nil {
		return CodeView{}
	}
	return CodeView{ID: id, Path: string(c.CString())}
}

// CodeView returns the image's record of its PDB: the zero value if it has none.
func (f *File) CodeView() CodeView { return f.codeView(f.read) }

func (f *File) codeView(read Loaded) CodeView {
	directory := f.directories[stdpe.IMAGE_DIRECTORY_ENTRY_DEBUG]
	for entry := range slices.Chunk(read(directory.Address, min(directory.Size, headerLimit)), debugEntrySize) {
		c := cursor.At(entry, cursor.Little, 12)
		if kind, size, address := c.U32(), c.U32(), c.U32(); kind == debugCodeView {
			return ParseCodeView(read(address, min(size, headerLimit)))
		}
	}
	return CodeView{}
}

// DebugLink returns the name and the checksum of the file that objcopy moved the DWARF to.
func (f *File) DebugLink() (name string, checksum uint32, ok bool) {
	section := f.Section(".gnu_debuglink")
	if section == nil {
		return "", 0, false
	}
	c := cursor.New(section.Data, cursor.Little)
	name = string(c.CString())
	c.Align(4)
	return name, c.U32(), c.Err() == nil
}

// ParseDebugID is the reverse of DebugID.Bytes.
func ParseDebugID(id []byte) (DebugID, bool) {
	if len(id) != 20 {
		return DebugID{}, false
	}
	return DebugID{[16]byte(id), binary.BigEndian.Uint32(id[16:])}, true
}
