package module

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/breakpad"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
)

// guidDigits is the length of a GUID in hex.
const guidDigits = 32

func (f *Finder) loadBreakpad(file *mapped.File) (*Image, error) {
	parsed, err := breakpad.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	return breakpadImage(file.Path, parsed, 0), nil
}

// breakpadImage makes an image of a .sym file. start is the image's address for the file's address 0.
func breakpadImage(path string, file *breakpad.File, start uint64) *Image {
	image := &Image{
		Path: path, Movable: start == 0, DebugOnly: true, Windows: file.OS == "windows", PointerSize: 8, breakpad: file,
		Start: start, End: start + file.End, Segments: []Segment{{Address: start, Size: file.End, Executable: true}},
		Arch: cpus.ForBreakpad(file.CPU),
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
	if !image.Windows {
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

// findBreakpad returns the .sym file of an ELF module, or nil. Such a file may know
// only the first 16 bytes of the build ID. start is the address of the module's header.
func (f *Finder) findBreakpad(path string, id []byte, start uint64) *Image {
	short := func(id []byte) (guid [guidDigits / 2]byte) {
		copy(guid[:], id)
		return guid
	}
	name := BaseName(path)
	found, _ := f.firstMatch(func(image *Image) error {
		if image.breakpad == nil || image.Windows || len(id) == 0 || short(image.ID) != short(id) {
			return errUnrelated
		}
		return nil
	}, places{f.givenFiles, func() []string {
		return slices.Concat(f.inSymbolDirs(name+".sym"), f.inSymbolDirs(strings.TrimSuffix(name, ".so")+".sym"))
	}})
	if found == nil {
		return nil
	}
	return breakpadImage(found.Path, found.breakpad, start)
}

// addBreakpad lets a .sym file stand in for the DWARF that an ELF image lacks.
func (f *Finder) addBreakpad(image *Image, hasDWARF func() bool) {
	if len(f.options.Files)+len(f.options.SymbolDirs) == 0 {
		return
	}
	found := sync.OnceValue(func() *Image {
		if hasDWARF() {
			return nil
		}
		return f.findBreakpad(image.Path, image.ID, image.Start)
	})
	own := image.symbols
	image.symbols = sync.OnceValue(func() *symbol.Table {
		table := own()
		if other := found(); other != nil {
			table.Kind, table.Lines = symbol.Breakpad, slices.Concat(other.Symbols().Lines, table.Lines)
			table.Names = append(table.Names, other.Symbols().Names...)
		}
		return table
	})
	image.tables = append(image.tables, func() rule.Table { return found().onlyTable() })
}
