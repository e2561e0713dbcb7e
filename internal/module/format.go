package module

import (
	"errors"
	"fmt"

	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/format/breakpad"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/pdb"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/mapped"
)

// Format is the kind of file that an image was made from. That of an empty image is zero.
type Format uint8

// The formats. The last three describe a program, and do not hold its code.
const (
	ELF Format = iota + 1
	PE
	PDB
	Breakpad
	MAP
)

// loaders has a row for each format that is known by its first bytes.
var loaders = []struct {
	is   func(data []byte) bool
	load func(*mapped.File, Finder) (*Image, error)
}{
	{elf.Is, loadELF},
	{pe.Is, loadPE},
	{pdb.Is, loadPDB},
	{breakpad.Is, loadBreakpad},
}

// Finder finds the other files that describe an image, and proves that they are of its build.
// Each method returns nil if there is none. The images stay the finder's to close.
type Finder interface {
	// DebugFile returns the image's DWARF, PDB or full symbol table, which may be in
	// the image itself. The error says why a likely file was not used.
	DebugFile(image *Image) (*Image, error)
	// SymFile returns an ELF image's Breakpad file.
	SymFile(image *Image) *Image
	// Supplement returns the file that dwz moved a debug file's shared entries to.
	Supplement(image, debug *Image) (*Image, error)
	// Package returns the .dwp file of a program built with -gsplit-dwarf.
	Package(image, debug *Image) *Image
	// Split offers the files that may be a unit's .dwo, until one is accepted.
	Split(image *Image, name, dir string, accept func(*Image) bool) error
}

// Links are what a file says of the others that describe it. What it does not say is zero.
type Links struct {
	// Debug and DebugCRC are the name and the checksum in .gnu_debuglink.
	Debug    string
	DebugCRC uint32
	// Supplement and SupplementID are those of a dwz file. In that file itself, the path is empty.
	Supplement   string
	SupplementID []byte
	PDB          pe.CodeView
}

// reader answers for an image in terms of its own format.
type reader interface {
	has(section string) bool
	links() Links
	// imports names the function that each slot of a GOT or IAT is bound to.
	imports() map[uint64]string
	// pointers yields each address that the data holds, or that the loader hands out.
	pointers(yield func(uint64) bool)
	// export returns the address of a function that the loader knows by name.
	export(name string) (uint64, bool)
	// describeCode says how instructions refer to the rest of the image.
	describeCode(*codeflow.Source)
	close() error
}

// silent has no answers. A reader embeds it for the questions that its format leaves open.
type silent struct{}

func (silent) has(string) bool               { return false }
func (silent) links() Links                  { return Links{} }
func (silent) imports() map[uint64]string    { return nil }
func (silent) pointers(func(uint64) bool)    {}
func (silent) export(string) (uint64, bool)  { return 0, false }
func (silent) describeCode(*codeflow.Source) {}
func (silent) close() error                  { return nil }

func (m *Image) reader() reader {
	if m.own == nil {
		return silent{}
	}
	return m.own
}

// Load makes an image of a file, which it takes over. It asks the finder for nothing until symbols or rules are needed.
func Load(file *mapped.File, finder Finder) (*Image, error) {
	for _, format := range loaders {
		if !format.is(file.Data) {
			continue
		}
		image, err := format.load(file, finder)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", file.Path, err), file.Close())
		}
		if image.Contents, image.file = file.Data, file; file.Info != nil {
			image.Modified, image.Changed = file.Info.ModTime(), mapped.Changed(file.Info)
		}
		return image, nil
	}
	return nil, errors.Join(fmt.Errorf("%s is not a program, library or debug file", file.Path), file.Close())
}

// Has reports whether the file holds the contents of a section.
func (m *Image) Has(section string) bool { return m.reader().has(section) }

// HasDWARF reports whether the file holds DWARF of its own.
func (m *Image) HasDWARF() bool { return m.Has(".debug_info") }

// Links returns what the file says of the others that describe it.
func (m *Image) Links() Links { return m.reader().links() }

// Export returns the address of a function that the image gives its loader. Unlike Symbols, it reads no other file.
func (m *Image) Export(name string) (uint64, bool) { return m.reader().export(name) }

// Forget lets the file's pages leave memory. They come back if they are read again.
func (m *Image) Forget() {
	if m.file != nil {
		m.file.Forget(0, uint64(len(m.Contents)))
	}
}

// Close releases an image that Load made. Nothing that it has returned may be used afterwards, but for strings.
func (m *Image) Close() error { return errors.Join(m.reader().close(), m.file.Close()) }
