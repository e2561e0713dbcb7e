package pdb

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// The kinds of symbol.
const (
	symEnd               = 0x0006
	symFrameProc         = 0x1012
	symThunk             = 0x1102
	symBlock             = 0x1103
	symRegister          = 0x1106
	symConstant          = 0x1107
	symFrameRelative     = 0x110b
	symLocalData         = 0x110c
	symLocalProc         = 0x110f
	symGlobalProc        = 0x1110
	symRegisterRelative  = 0x1111
	symCompile2          = 0x1116
	symSeparated         = 0x1132
	symCompile3          = 0x113c
	symLocal             = 0x113e
	symInRegister        = 0x1141
	symInFrame           = 0x1142
	symFieldInRegister   = 0x1143
	symAlwaysInFrame     = 0x1144
	symAtRegister        = 0x1145
	symLocalProcID       = 0x1146
	symGlobalProcID      = 0x1147
	symInlineSite        = 0x114d
	symInlineSiteEnd     = 0x114e
	symInlineSiteCounted = 0x115d
)

// The kinds of subsection in a module's line information.
const (
	subsectionLines    = 0xf2
	subsectionFiles    = 0xf4
	subsectionInlinees = 0xf6
	subsectionImports  = 0xf7
	subsectionExports  = 0xf8
)

const languageCPlusPlus, languageRust = 1, 0x15

// module is one object file's part of the PDB.
type module struct {
	file                                *File
	name                                []byte
	stream                              stream
	symbolSize, oldLineSize, lineLength uint32

	once            sync.Once
	symbols         []byte
	cPlusPlus, rust bool
	procedures      []procedure
	blocks          []lineBlock
	files           []byte
	// inlinees gives where each inlined function starts in the source.
	inlinees func() map[uint32]row
	imports  []byte
	// exported leads from the IDs that other modules import to those of the ID stream.
	exported func() map[uint32]uint32
}

// procedure is a function, a thunk, or a part of a function that was moved away from the rest.
type procedure struct {
	module      *module
	start, size uint32
	// record is the offset of its symbol, and owner the offset of the symbol of the function that it is in.
	record, owner uint32

	// These are read on first use.
	namesOnce, treeOnce sync.Once
	name, linkage       string
	tree                *inlineTree
}

func (f *File) readModules(c cursor.Cursor) []*module {
	var modules []*module
	// Each stream is one module's, which keeps the work in proportion to the file.
	taken := make([]bool, 1<<16)
	for c.Left() > 0 {
		c.Skip(34)
		number := c.U16()
		m := &module{file: f, symbolSize: c.U32(), oldLineSize: c.U32(), lineLength: c.U32()}
		if !taken[number] {
			m.stream, taken[number] = f.stream(uint32(number)), true
		}
		c.Skip(16)
		m.name = c.CString()
		c.CString()
		c.Align(4)
		modules = append(modules, m)
	}
	return modules
}

// moduleAt returns the loaded module that holds an original address, or nil.
func (f *File) moduleAt(address uint32) *module {
	all, modules := f.contributions(), f.modules()
	found, ok := all.spans.Find(uint64(address))
	if !ok || int(all.modules[found.Owner]) >= len(modules) {
		return nil
	}
	return modules[all.modules[found.Owner]].load()
}

func (m *module) load() *module {
	m.once.Do(func() {
		m.symbols = m.stream.slice(0, m.symbolSize)
		m.readProcedures()
		m.readSubsections(m.stream.cursor(m.symbolSize+m.oldLineSize, m.lineLength))
	})
	return m
}

func isProcedure(kind uint16) bool {
	return kind == symLocalProc || kind == symGlobalProc || kind == symLocalProcID || kind == symGlobalProcID
}

func (m *module) readProcedures() {
	type found struct{ start, size, record, owner, ownerStart uint32 }
	var all []found
	records := map[uint32]uint32{}
	for c := cursor.At(m.symbols, cursor.Little, 4); c.Left() > 0; {
		p := found{record: uint32(c.Pos()), owner: uint32(c.Pos())}
		kind, body := nextRecord(&c)
		var end uint32
		switch {
		case kind == symCompile2 || kind == symCompile3:
			language := body.U8()
			m.cPlusPlus, m.rust = language == languageCPlusPlus, language == languageRust
		case isProcedure(kind):
			header := m.file.readHeader(kind, body)
			p.start, p.size, end = header.start, header.size, header.end
			records[p.start] = p.record
		case kind == symThunk:
			header := m.file.readHeader(kind, body)
			p.start, p.size = header.start, header.size
		case kind == symSeparated:
			body.Skip(4)
			end, p.size = body.U32(), body.U32()
			body.Skip(4)
			offset, ownerOffset := body.U32(), body.U32()
			p.start, p.ownerStart = m.file.address(offset, body.U16()), m.file.address(ownerOffset, body.U16())
		}
		if p.start != 0 && p.size != 0 {
			all = append(all, p)
		}
		if uint64(end) > c.Pos() {
			c.Seek(uint64(end))
		}
	}
	slices.SortStableFunc(all, func(a, b found) int { return cmp.Compare(a.start, b.start) })
	// The linker folds identical functions into one; the first keeps its name.
	all = slices.CompactFunc(all, func(a, b found) bool { return a.start == b.start })
	m.procedures = make([]procedure, len(all))
	for i, p := range all {
		if p.ownerStart != 0 {
			p.owner = records[p.ownerStart]
		}
		m.procedures[i] = procedure{module: m, start: p.start, size: p.size, record: p.record, owner: p.owner}
	}
}

// header is what a procedure's or a thunk's symbol says.
type header struct {
	start, size uint32
	// end is the offset of the symbol that closes its scope.
	end uint32
	// The frame is complete from body up to epilogue, which count from start.
	body, epilogue uint32
	signature      TypeIndex
	name           []byte
}

func (f *File) readHeader(kind uint16, c cursor.Cursor) (h header) {
	c.Skip(4)
	h.end = c.U32()
	c.Skip(4)
	switch {
	case kind == symThunk:
		h.start, h.size = f.readAddress(&c), uint32(c.U16())
	case isProcedure(kind):
		h.size, h.body, h.epilogue, h.signature = c.U32(), c.U32(), c.U32(), TypeIndex(c.U32())
		h.start = f.readAddress(&c)
	default:
		return header{}
	}
	if kind == symLocalProcID || kind == symGlobalProcID {
		_, id := f.ids.record(h.signature)
		id.Skip(4)
		h.signature = TypeIndex(id.U32())
	}
	c.Skip(1)
	h.name = c.CString()
	return h
}

// header returns the symbol of the function that the procedure is, or is a part of.
func (p *procedure) header() header {
	c := cursor.At(p.module.symbols, cursor.Little, uint64(p.owner))
	return p.module.file.readHeader(nextRecord(&c))
}

// children returns the symbols in the scope that the symbol at an offset opens.
func (m *module) children(record uint32) cursor.Cursor {
	c := cursor.At(m.symbols, cursor.Little, uint64(record))
	_, body := nextRecord(&c)
	body.Skip(4)
	return c.Sub(max(uint64(body.U32()), c.Pos()) - c.Pos())
}

func (m *module) procedureAt(address uint32) *procedure {
	after := sort.Search(len(m.procedures), func(i int) bool { return m.procedures[i].start > address })
	if after == 0 || address-m.procedures[after-1].start >= m.procedures[after-1].size {
		return nil
	}
	return &m.procedures[after-1]
}

// procedureAt returns the procedure that holds an original address, or nil.
func (f *File) procedureAt(address uint32) *procedure {
	if m := f.moduleAt(address); m != nil {
		return m.procedureAt(address)
	}
	return nil
}

func (m *module) readSubsections(c cursor.Cursor) {
	var inlinees []cursor.Cursor
	var exports cursor.Cursor
	for c.Left() > 0 {
		kind := c.U32()
		body := c.Sub(uint64(c.U32()))
		c.Align(4)
		switch kind {
		case subsectionLines:
			m.addLineBlock(body)
		case subsectionFiles:
			m.files = body.Rest()
		case subsectionInlinees:
			inlinees = append(inlinees, body)
		case subsectionImports:
			m.imports = body.Rest()
		case subsectionExports:
			exports = body
		}
	}
	m.sortLineBlocks()
	m.exported = sync.OnceValue(func() map[uint32]uint32 { return readExports(exports) })
	m.inlinees = sync.OnceValue(func() map[uint32]row { return readInlinees(inlinees) })
}
