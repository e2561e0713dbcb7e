package pdb

import (
	"strings"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

func readInlinees(subsections []cursor.Cursor) map[uint32]row {
	starts := map[uint32]row{}
	for _, c := range subsections {
		withExtraFiles := c.U32() == 1
		for c.Left() > 0 {
			id := c.U32()
			starts[id] = row{file: c.U32(), line: c.U32()}
			if withExtraFiles {
				c.Skip(4 * uint64(c.U32()))
			}
		}
	}
	return starts
}

func (m *module) inlineeName(id uint32) string {
	type key struct {
		id        uint32
		cPlusPlus bool
	}
	f := m.file
	if name, ok := f.inlineeNames.Load(key{id, m.cPlusPlus}); ok {
		return name.(string)
	}
	if id&importedID != 0 {
		if id = m.resolveImport(id); id&importedID != 0 {
			return ""
		}
		return m.inlineeName(id)
	}
	name, signature := f.functionID(TypeIndex(id))
	if m.cPlusPlus && name != "" {
		name += f.parameterList(signature)
	}
	f.inlineeNames.Store(key{id, m.cPlusPlus}, name)
	return name
}

// resolveImport follows an ID through this module's imports to another's exports.
func (m *module) resolveImport(id uint32) uint32 {
	c := cursor.New(m.imports, cursor.Little)
	for range id &^ importedID >> 20 {
		c.Skip(4)
		c.Skip(4 * uint64(c.U32()))
	}
	exporter := m.file.modulesByName()[strings.ToLower(m.file.name(c.U32()))]
	c.Skip(4 + 4*uint64(id&0xfffff))
	if exporter != nil {
		if global, ok := exporter.load().exported()[c.U32()]; ok {
			return global
		}
	}
	return id
}

func readExports(c cursor.Cursor) map[uint32]uint32 {
	exported := make(map[uint32]uint32, c.Left()/8)
	for c.Left() > 0 {
		local := c.U32()
		exported[local] = c.U32()
	}
	return exported
}

func (f *File) indexModules() map[string]*module {
	byName := map[string]*module{}
	for _, m := range f.modules() {
		if name := strings.ToLower(string(m.name)); byName[name] == nil {
			byName[name] = m
		}
	}
	return byName
}
