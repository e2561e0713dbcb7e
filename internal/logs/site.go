package logs

import (
	"path"
	"strings"

	"github.com/backtrail/backtrail/internal/format/linkmap"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// role says what kind of address a producer prints.
type role uint8

const (
	raw     role = iota // a return address
	stepped             // a return address, less a byte or an instruction
	exact               // to be looked up as it is
	unsure              // raw or exact
)

const unnumbered = -1

// maybe is a number that a log may leave out.
type maybe struct {
	value uint64
	known bool
}

func some(value uint64) maybe { return maybe{value, true} }

func (m maybe) pointer() *uint64 {
	if !m.known {
		return nil
	}
	return &m.value
}

// site is what a log says of one frame, and then what we make of it.
type site struct {
	number int
	role   role
	// address is the process's, offset the image's, and fromName counts from the function called name.
	address, offset, fromName maybe
	sp                        uint64
	name                      string
	// module may be only the end of a path with spaces or of a process title, which then starts in lead.
	lead, module string
	mapping      *mapping
	// certain means that the producer marks its exact frames, so that none need be guessed.
	certain bool
	// maybeRelative means that address may count from the module's start.
	maybeRelative bool
	// foreign means that the address is in no module.
	foreign bool
	// weak means that ordinary text can look like this, so that a failure is not worth a word.
	weak bool

	// These identify the binary: its build ID, the start of its SHA-256, its PE time stamp, and its bytes at the address.
	id        []byte
	fileHash  string
	timeStamp uint32
	code      []byte
	// layout does so for a MAP file.
	layout *linkmap.Layout

	// line is the log's, and end is where that line ends in the block's text.
	line, end int
	// previous is the frame above in the same trace, and next the one below.
	previous, next *site
	// afterGap means that other lines came before it, so that it may start a trace.
	afterGap bool

	// image is nil until the site is placed, at that address in it.
	image *module.Image
	at    uint64
}

// mapping is an executable part of a file in a process.
type mapping struct {
	path        string
	start, size uint64
	fileOffset  maybe
}

// listedModule is an entry in a report's list of modules.
type listedModule struct {
	path string
	base uint64
	id   []byte
}

func isPath(name string) bool {
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") ||
		module.IsLibrary(name) || strings.Contains(name, "/") && !strings.Contains(name, ":")
}

func isWindows(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".exe", ".dll", ".sys", ".ocx", ".pyd", ".node", ".pdb":
		return true
	}
	return false
}

// mayHoldTrampoline reports whether a module is one through which signal handlers return.
func mayHoldTrampoline(name string) bool {
	base := names.Base(name)
	return module.IsCLibrary(base) || strings.HasPrefix(base, "libpthread") || module.IsVDSO(name)
}

// stem is a file's name without its folder, letter case or the extension of a binary, debug or MAP file.
func stem(name string) string {
	name = strings.ToLower(names.Base(name))
	for {
		switch extension := path.Ext(name); extension {
		case ".exe", ".dll", ".sys", ".pdb", ".sym", ".map", ".debug", ".dbg", ".elf", ".unstripped":
			name = strings.TrimSuffix(name, extension)
		default:
			return name
		}
	}
}
