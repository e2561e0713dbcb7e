package symbol

import (
	stddwarf "debug/dwarf"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/source"
)

// Compiled returns what the debug info around an address records of a source file.
func (t *Table) Compiled(address uint64, path string) source.Record {
	for _, lines := range t.Lines {
		if recorder, ok := lines.(interface {
			compiled(uint64, string) source.Record
		}); ok {
			return recorder.compiled(address, path)
		}
	}
	return source.Record{}
}

func (p *pdbSource) compiled(address uint64, path string) source.Record {
	return source.Record{Checksum: p.file.Checksum(address, path)}
}

func (d *dwarfLines) compiled(address uint64, path string) (record source.Record) {
	unit, scopes := d.data.UnitAt(address), d.data.Scopes(address)
	if s, ok := d.table.At(address); unit == nil && ok && s.Data {
		variable := d.table.statics.Get(d.data, findStatics)[s.Address]
		unit, scopes = variable.Unit(), []dwarf.Entry{variable}
	}
	if unit == nil {
		return record
	}
	lines := unit.Lines()
	for i := range uint64(lines.FileCount()) {
		if sum := lines.Checksum(i); sum != nil && lines.File(i) == path {
			return source.Record{Checksum: sum}
		}
	}
	add := func(e dwarf.Entry) {
		if declaration, ok := declarationIn(path, e); ok {
			record.InScope = append(record.InScope, declaration)
		}
	}
	for _, scope := range scopes {
		add(scope)
		for child := range scope.Children() {
			if child.Tag() == stddwarf.TagVariable || child.Tag() == stddwarf.TagFormalParameter {
				add(child)
			}
		}
	}
	record.Functions = func(yield func(source.Declaration) bool) {
		for function := range unit.OuterFunctions() {
			if declaration, ok := declarationIn(path, function); ok && !yield(declaration) {
				return
			}
		}
	}
	return record
}

// declarationIn returns an entry's name and line, if the programmer declared it in a file.
func declarationIn(path string, e dwarf.Entry) (source.Declaration, bool) {
	line, _ := e.Inherited(stddwarf.AttrDeclLine).Uint()
	if line == 0 || e.Inherited(stddwarf.AttrDeclFile).File() != path || e.Inherited(stddwarf.AttrArtificial).Flag() {
		return source.Declaration{}, false
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(e.Name(), "~"), "<")
	// GCC gives the body of a coroutine a parameter, and does not mark it as its own.
	return source.Declaration{Name: name, Line: int(line)}, source.IsIdentifier(name) && name != "operator" && name != "frame_ptr"
}
