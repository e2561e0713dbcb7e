package module

import (
	"encoding/hex"
	"slices"
	"strconv"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/breakpad"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/system"
)

// guidDigits is the length of a GUID in hex.
const guidDigits = 32

// symFile is the reader of a Breakpad file.
type symFile struct {
	silent
	*breakpad.File
}

func loadBreakpad(file *mapped.File, _ Finder) (*Image, error) {
	parsed, err := breakpad.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	return breakpadImage(file.Path, parsed, 0), nil
}

// breakpadImage makes an image of a .sym file. start is the image's address for the file's address 0.
func breakpadImage(path string, file *breakpad.File, start uint64) *Image {
	image := &Image{
		Path: path, Format: Breakpad, Movable: start == 0, DebugOnly: true, PointerSize: 8, own: symFile{File: file},
		Start: start, End: start + file.End, Segments: []Segment{{Address: start, Size: file.End, Executable: true}},
		Arch: cpus.ForBreakpad(file.CPU),
	}
	if file.OS == "windows" {
		image.System = system.Windows
	}
	identify(image, file.Header)
	image.symbols = sync.OnceValue(func() *symbol.Table { return symbol.FromBreakpad(file, start) })
	if arch := image.Arch; arch != nil {
		table := shiftedTable{file.Unwind(func(name string) (rule.Register, bool) {
			i := slices.Index(arch.RegisterNames, name)
			return rule.Register(i), i >= 0 && name != ""
		}, arch.PC), -start}
		image.PointerSize, image.tables = arch.PointerSize, []func() rule.Table{func() rule.Table { return table }}
	}
	return image
}

// identify sets what the file's header says of the image's identity.
func identify(image *Image, header breakpad.Header) {
	guid, err := hex.DecodeString(header.ID[:min(guidDigits, len(header.ID))])
	if err != nil || len(guid) != guidDigits/2 {
		return
	}
	if image.System != system.Windows {
		if image.ID, _ = hex.DecodeString(header.CodeID); len(image.ID) == 0 {
			// The start of the build ID was taken for a GUID, and printed as one.
			slices.Reverse(guid[0:4])
			slices.Reverse(guid[4:6])
			slices.Reverse(guid[6:8])
			image.ID = guid
		}
		return
	}
	age, _ := strconv.ParseUint(header.ID[guidDigits:], 16, 32)
	image.ID = pe.DebugID{GUID: [16]byte(guid), Age: uint32(age)}.Bytes()
	if len(header.CodeID) > 8 {
		stamp, _ := strconv.ParseUint(header.CodeID[:8], 16, 32)
		size, _ := strconv.ParseUint(header.CodeID[8:], 16, 32)
		image.TimeStamp, image.End = uint32(stamp), size
	}
}

// LinkedAt returns a Breakpad file's image for a module whose header is at an address, which the file does not give.
func (m *Image) LinkedAt(start uint64) *Image {
	return breakpadImage(m.Path, m.own.(symFile).File, start)
}

// addSymFile lets a Breakpad file, which may be nil, stand in for the DWARF that a table lacks.
func addSymFile(table *symbol.Table, sym *Image) *symbol.Table {
	if sym != nil {
		table.Kind, table.Lines = symbol.Breakpad, slices.Concat(sym.Symbols().Lines, table.Lines)
		table.Names = append(table.Names, sym.Symbols().Names...)
	}
	return table
}
