package module

import (
	"bytes"
	stdelf "debug/elf"
	"errors"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/cfi"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
)

func (f *Finder) loadELF(file *mapped.File) (*Image, error) {
	parsed, err := elf.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	if parsed.Type == stdelf.ET_CORE {
		return nil, errors.New("it is a core, not a program; read it with `backtrail core`")
	}
	parsed.Forget = file.Forget
	f.onClose(parsed.Close)
	image := &Image{
		Path: file.Path, ID: bytes.Clone(parsed.BuildID()), ELF: parsed, file: file.Info,
		Arch: cpus.ForELF(parsed.Machine, parsed.Order), PointerSize: parsed.WordSize,
		Entry: parsed.Entry, Movable: parsed.Type == stdelf.ET_DYN,
	}
	image.Start, image.End = parsed.Span()
	image.DebugOnly = isDebugOnly(parsed)
	for _, s := range parsed.Segments {
		if s.Type != stdelf.PT_LOAD {
			continue
		}
		segment := Segment{
			Address: s.Address, Size: s.MemorySize, FileOffset: s.Offset,
			Writable: s.Flags&stdelf.PF_W != 0, Executable: s.Flags&stdelf.PF_X != 0,
		}
		if !image.DebugOnly {
			segment.Data = parsed.Range(s.Offset, s.FileSize)
		}
		image.Segments = append(image.Segments, segment)
	}
	debugFile := sync.OnceValue(func() debugFile { return f.findDebugFile(image) })
	image.symbols = sync.OnceValue(func() *symbol.Table { return f.elfSymbols(image, debugFile()) })
	image.tables = elfTables(image, func() *elf.File { return debugFile().ELF })
	f.addBreakpad(image, func() bool { return hasDWARF(debugFile().ELF) })
	return image, nil
}

// isDebugOnly reports whether a file is what objcopy --only-keep-debug leaves.
func isDebugOnly(file *elf.File) bool {
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&stdelf.SHF_EXECINSTR != 0 {
			return s.Type == stdelf.SHT_NOBITS
		}
	}
	return false
}

// elfTables lists the loaders of an image's unwind tables, the best first.
func elfTables(image *Image, debugFile func() *elf.File) []func() rule.Table {
	return []func() rule.Table{
		sync.OnceValue(func() rule.Table { return cfi.EHFrame(image.ELF) }),
		sync.OnceValue(func() rule.Table {
			if own := cfi.DebugFrame(image.ELF); own != nil {
				return own
			}
			return cfi.DebugFrame(debugFile())
		}),
		sync.OnceValue(func() rule.Table { return newARMTable(image) }),
	}
}
