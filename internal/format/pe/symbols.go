package pe

import (
	"bytes"
	stdpe "debug/pe"
	"strings"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// COFF storage classes, and the type of a function.
const (
	classExternal = 2
	classStatic   = 3
	typeFunction  = 0x20
)

// maxName bounds a symbol's name. MSVC's own limit is 4,096 bytes.
const maxName = 16 << 10

// Symbol is a name for an address. PE files record no sizes.
type Symbol struct {
	// Name is a view of the file.
	Name    []byte
	Address uint32
}

// Exports returns what the image exports by name, apart from forwarders to other DLLs.
func (f *File) Exports() []Symbol {
	directory := f.directories[stdpe.IMAGE_DIRECTORY_ENTRY_EXPORT]
	header := cursor.At(f.Directory(stdpe.IMAGE_DIRECTORY_ENTRY_EXPORT), cursor.Little, 24)
	count, addresses := header.U32(), f.Bytes(header.U32())
	names, ordinals := cursor.New(f.Bytes(header.U32()), cursor.Little), cursor.New(f.Bytes(header.U32()), cursor.Little)
	var symbols []Symbol
	for range min(count, 1<<16) {
		name := nameAt(f.Bytes(names.U32()), 0)
		entry := cursor.At(addresses, cursor.Little, 4*uint64(ordinals.U16()))
		address := entry.U32()
		if names.Err() != nil || ordinals.Err() != nil {
			break
		}
		if len(name) > 0 && address != 0 && address-directory.Address >= directory.Size {
			symbols = append(symbols, Symbol{name, address})
		}
	}
	return f.withinReason(symbols)
}

// withinReason cuts off a list whose names overlap so much that copying them would take far more than the file's size.
func (f *File) withinReason(symbols []Symbol) []Symbol {
	left := 4 * uint64(len(f.symbols)+len(f.strings))
	for i := range f.Sections {
		left += uint64(len(f.Sections[i].Data))
	}
	for i, s := range symbols {
		if uint64(len(s.Name)) > left {
			return symbols[:i]
		}
		left -= uint64(len(s.Name))
	}
	return symbols
}

// Symbols returns the COFF symbol table, which MinGW's linkers leave in an image.
// Functions come first, so that they win over the linker's own markers.
func (f *File) Symbols() []Symbol {
	var functions, others []Symbol
	for c := cursor.New(f.symbols, cursor.Little); c.Left() >= symbolSize; {
		name := f.symbolName(c.Bytes(8))
		value, section, kind, class := c.U32(), int(c.U16()), c.U16(), c.U8()
		c.Skip(uint64(c.U8()) * symbolSize)
		if section < 1 || section > len(f.Sections) || len(name) == 0 || name[0] == '.' ||
			class != classExternal && class != classStatic {
			continue
		}
		symbol := Symbol{name, f.Sections[section-1].Address + value}
		if kind == typeFunction {
			functions = append(functions, symbol)
		} else {
			others = append(others, symbol)
		}
	}
	return f.withinReason(append(functions, others...))
}

func (f *File) symbolName(field []byte) []byte {
	if c := cursor.New(field, cursor.Little); c.U32() == 0 {
		return nameAt(f.strings, c.U32())
	}
	return bytes.TrimRight(field, "\x00")
}

func nameAt(table []byte, offset uint32) []byte {
	return cursor.StringAt(clip(table, uint64(offset), maxName), 0)
}

// PlainName removes what an x86 calling convention adds to a C name:
// _cdecl, _stdcall@8, @fastcall@8 and vectorcall@@8.
func PlainName(name string) string {
	if len(name) < 2 || name[0] == '?' {
		return name
	}
	if name[0] == '_' || name[0] == '@' {
		name = name[1:]
	}
	if stem := strings.TrimRight(name, "0123456789"); len(stem) > 1 && stem != name && strings.HasSuffix(stem, "@") {
		return strings.TrimRight(stem, "@")
	}
	return name
}

// HasSymbols reports whether the image has a COFF symbol table, or exports anything.
func (f *File) HasSymbols() bool {
	return len(f.symbols) > 0 || len(f.Directory(stdpe.IMAGE_DIRECTORY_ENTRY_EXPORT)) > 0
}
