package pdb

import (
	"cmp"
	"iter"
	"strings"

	"github.com/backtrail/backtrail/internal/format/pe"
)

// Frame is one function's part in an address.
type Frame struct {
	// Function is qualified, and in C++ has its parameter types.
	Function string
	// Linkage is the public name, if there is one.
	Linkage      string
	File         string
	Line, Column int
}

// Symbol is a named stretch of the image.
type Symbol struct {
	Name          string
	Address, Size uint64
	Data          bool
}

// Frames yields the chain at an address: the innermost inlined call first.
func (f *File) Frames(address uint64) iter.Seq[Frame] {
	return func(yield func(Frame) bool) { f.yieldFrames(f.originalOf(address), yield) }
}

func (f *File) yieldFrames(address uint32, yield func(Frame) bool) {
	m := f.moduleAt(address)
	if m == nil {
		return
	}
	var outer Frame
	if p := m.procedureAt(address); p != nil {
		tree := p.inlined()
		for i := tree.siteAt(address); i >= 0; i = tree.sites[i].parent {
			frame := Frame{Function: tree.sites[i].nameIn(m)}
			if r, ok := tree.sites[i].rows.at(address); ok {
				m.place(&frame, r)
			}
			if !yield(frame) {
				return
			}
		}
		outer.Function, outer.Linkage = p.names()
	}
	if r, ok := m.rowAt(address); ok {
		m.place(&outer, r)
	}
	if outer != (Frame{}) {
		yield(outer)
	}
}

func (m *module) place(frame *Frame, r row) {
	frame.File, frame.Line, frame.Column = m.fileName(r.file), int(r.line), int(r.column)
}

func (p *procedure) inlined() *inlineTree {
	p.treeOnce.Do(func() { p.tree = p.readInlineTree() })
	return p.tree
}

func (p *procedure) names() (name, linkage string) {
	p.namesOnce.Do(func() { p.name, p.linkage = p.readNames() })
	return p.name, p.linkage
}

func (p *procedure) readNames() (name, linkage string) {
	f, h := p.module.file, p.header()
	name = string(h.name)
	stem, _, _ := strings.Cut(name, "<")
	stem = stem[strings.LastIndex(stem, ":")+1:]
	// Folded functions leave several publics at one address.
	for public := range f.PublicsAt(h.start) {
		if linkage == "" || strings.Contains(public, stem) && !strings.Contains(linkage, stem) {
			linkage = public
		}
	}
	if f.plainName(h.name) == linkage {
		// The assembler decorates a procedure's own name too.
		name = linkage
	}
	if externC := linkage == name; p.module.cPlusPlus && !externC && name != "" {
		name += f.parameterList(h.signature)
	}
	return name, linkage
}

// plainName removes what an x86 calling convention adds to a public name.
func (f *File) plainName(name []byte) string {
	if f.isX86() {
		return pe.PlainName(string(name))
	}
	return string(name)
}

// ProcedureAt returns the function, or the separate part of one, around an address.
func (f *File) ProcedureAt(address uint64) (Symbol, bool) {
	p := f.procedureAt(f.originalOf(address))
	if p == nil {
		return Symbol{}, false
	}
	start, size := f.around(address, p.start, p.size)
	name, linkage := p.names()
	return Symbol{Name: cmp.Or(linkage, name), Address: start, Size: size}, true
}

// Procedures yields every function, under its name in the source, without parameter types.
func (f *File) Procedures() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for _, m := range f.modules() {
			for i := range m.load().procedures {
				p := &m.procedures[i]
				address := f.imageAddress(p.start)
				if p.owner == p.record && address != 0 && !yield(Symbol{Name: string(p.header().name), Address: address, Size: uint64(p.size)}) {
					return
				}
			}
		}
	}
}
