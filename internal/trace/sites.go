package trace

import (
	"fmt"
	"path/filepath"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
)

// nameSites finds the names that a trace does not carry.
func (t *Trace) nameSites(definitions *tracefile.Definitions, finder *locate.Finder) []tracefile.Name {
	namer := NewNamer(func(want locate.Want) (*module.Image, error) {
		if finder == nil {
			return nil, fmt.Errorf("%s %w", want.Path, locate.ErrNotFound)
		}
		// An emulator's program is not under its sysroot, and a build ID proves it anywhere.
		if want.Near = []string{filepath.Dir(t.Path)}; len(want.ID) > 0 && !mapped.IsRemote(want.Path) {
			want.Certain = []string{want.Path}
		}
		return finder.Find(want)
	})
	for _, m := range definitions.Modules {
		namer.Add(m)
	}
	names := make([]tracefile.Name, len(definitions.Sites))
	for i, site := range definitions.Sites {
		names[i] = namer.Name(site)
	}
	t.Warnings = namer.Warnings
	return names
}

func (t *Trace) addSites(names []tracefile.Name) {
	var highest uint32
	for _, name := range names {
		highest = max(highest, name.Site)
	}
	t.sites, t.callees = make([]*Site, highest+1), make([]int32, highest+1)
	functions, texts, shapes := numbering[Place]{}, numbering[string]{}, numbering[[2]Place]{}
	for _, name := range names {
		// Static functions may share a name, but then not a file.
		callee := Place{Function: name.Callee.Function, File: name.Callee.File}
		index := int(functions.of(callee))
		if index == len(t.Functions) {
			t.Functions = append(t.Functions, &Function{Index: index, Name: callee.Function, File: callee.File, Line: name.Callee.Line, Linkage: name.Linkage})
		}
		t.Functions[index].Library = t.Functions[index].Library || name.Imported
		site := &Site{Function: t.Functions[index], Inlined: name.Inlined, inexact: name.Inexact, name: texts.of(callee.Function)}
		if len(name.Callers) > 0 {
			site.Caller = name.Callers[0]
		}
		if site.Caller.Line != 0 {
			for _, caller := range name.Callers {
				site.within = append(site.within, texts.of(caller.Function))
			}
		}
		site.shape = uint64(shapes.of([2]Place{callee, site.Caller}))
		t.sites[name.Site], t.callees[name.Site] = site, int32(index)
	}
	t.shortenNames()
	t.markLibraries()
}

// numbering numbers things from 0, in the order that it meets them.
type numbering[Key comparable] map[Key]int32

func (n numbering[Key]) of(key Key) int32 {
	number, ok := n[key]
	if !ok {
		number = int32(len(n))
		n[key] = number
	}
	return number
}
