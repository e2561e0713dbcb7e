package trace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

// Namer finds what sites' addresses mean. It is not safe for concurrent use.
type Namer struct {
	// Warnings say which modules of called functions could not be used.
	Warnings []string

	find    func(locate.Want) (*module.Image, error)
	modules map[uint32]*namedModule
}

type namedModule struct {
	path  string
	image func() (*module.Image, error)
}

// NewNamer returns a namer that gets its images from find.
func NewNamer(find func(locate.Want) (*module.Image, error)) *Namer {
	return &Namer{find: find, modules: map[uint32]*namedModule{}}
}

// Want describes a module's file.
func Want(m tracefile.Module) locate.Want {
	want := locate.Want{Path: m.Path, ID: m.BuildID, Main: m.Main}
	if len(m.BuildID) == 0 {
		want.Fits = func(image *module.Image) error {
			if image.End != m.End {
				return errors.New("its size differs")
			}
			return nil
		}
	}
	return want
}

// Add makes a module known. Its file is found on first use, or by calling the result.
func (n *Namer) Add(m tracefile.Module) (open func() (*module.Image, error)) {
	open = sync.OnceValues(func() (*module.Image, error) { return n.find(Want(m)) })
	n.modules[m.ID] = &namedModule{m.Path, open}
	return open
}

// lookup returns the chain of inlined calls at some bytes before an address.
func (n *Namer) lookup(address tracefile.Address, back uint64) ([]symbol.Frame, error) {
	m := n.modules[address.Module]
	if m == nil {
		return nil, nil
	}
	image, err := m.image()
	if err != nil {
		return nil, err
	}
	return image.Symbols().Lookup(address.Offset-back, nil), nil
}

// imported returns the function that a stub or a slot leads to.
func (n *Namer) imported(address tracefile.Address) (callee symbol.Frame) {
	if m := n.modules[address.Module]; m != nil {
		if image, err := m.image(); err == nil {
			callee.Linkage, _ = image.Import(address.Offset)
		}
	}
	callee.Function = symbol.Demangle(callee.Linkage)
	return callee
}

// spell writes an address that has no symbol.
func (n *Namer) spell(address tracefile.Address) string {
	if m := n.modules[address.Module]; m != nil {
		return fmt.Sprintf("%s+%#x", names.Base(m.path), address.Offset)
	}
	return fmt.Sprintf("%#x", address.Offset)
}

// Name names a site. A site with no Hook is taken not to be inlined.
func (n *Namer) Name(site tracefile.Site) tracefile.Name {
	entry, err := n.lookup(site.Function, 0)
	if err != nil && !slices.Contains(n.Warnings, err.Error()) {
		n.Warnings = append(n.Warnings, err.Error())
	}
	hook, _ := n.lookup(site.Hook, 1)
	var callee symbol.Frame
	switch {
	case site.Imported:
		callee = n.imported(site.Function)
	case len(entry) > 0 && !strings.HasSuffix(entry[len(entry)-1].Function, symbol.PLTSuffix):
		callee = entry[len(entry)-1]
	case len(hook) > 0 && (site.Function.Module != site.Hook.Module || len(hook) > 1):
		// A program that is not PIE lends a library's function the address of its own stub.
		callee = hook[0]
	}
	name := tracefile.Name{Site: site.ID, Inexact: site.Inexact, Imported: site.Imported, Callee: place(callee), Linkage: callee.Linkage}
	callers := inlinedCallers(callee, hook)
	if callers == nil && site.SharesFrame && (len(hook) == 0 || hook[0].Line == 0) {
		// With no debug info only the runtime can tell, and all that is known is who holds the code.
		callers = append([]symbol.Frame{}, hook...)
	}
	host := site.Hook
	if name.Inlined = callers != nil; !name.Inlined {
		callers, _ = n.lookup(site.Return, 1)
		host = site.Return
		if len(entry) > 0 && !site.Imported {
			callee = n.unfold(site.Function, 0, callee, symbol.Caller{Table: n.symbols(site.Return), Return: site.Return.Offset})
			name.Callee, name.Linkage = place(callee), callee.Linkage
		}
	}
	if callee.Function == "" {
		name.Callee.Function = n.spell(site.Function)
	}
	for i, caller := range callers {
		if i == len(callers)-1 {
			caller = n.unfold(host, 1, caller, symbol.Caller{})
		}
		name.Callers = append(name.Callers, place(caller))
	}
	return name
}

// symbols returns those of an address's module, or nil.
func (n *Namer) symbols(address tracefile.Address) *symbol.Table {
	if m := n.modules[address.Module]; m != nil {
		if image, err := m.image(); err == nil {
			return image.Symbols()
		}
	}
	return nil
}

// unfold names a function whose code others may share. A trace stores one name for it, so that must say all.
func (n *Namer) unfold(address tracefile.Address, back uint64, f symbol.Frame, caller symbol.Caller) symbol.Frame {
	table := n.symbols(address)
	if table == nil {
		return f
	}
	switch f = table.Unfold(address.Offset-back, f, caller); {
	case f.Caveat == nil:
	case f.Caveat.FoldedInto != "":
		f.File, f.Line = "", 0
	default:
		f.Function, f.Linkage = f.Caveat.Qualify(names.Short(f.Function), false), ""
	}
	return f
}

func place(f symbol.Frame) Place { return Place{Function: f.Function, File: f.File, Line: f.Line} }

// inlinedCallers returns where a function was inlined, given the chain at its
// entry hook, or nil if the hook is in the function's own code. The hook's
// argument is no help: it is the call site of the function that holds the code.
func inlinedCallers(callee symbol.Frame, hook []symbol.Frame) []symbol.Frame {
	if len(hook) == 0 || callee.Function == "" {
		return nil
	}
	at := slices.IndexFunc(hook, func(f symbol.Frame) bool { return sameFunction(f, callee) })
	switch {
	case at == len(hook)-1:
		return nil
	case at >= 0:
		return hook[at+1:]
	case len(hook) > 1:
		return hook[1:]
	}
	// With no record of inlining, the line here would be the callee's.
	return []symbol.Frame{{Function: hook[0].Function}}
}

// sameFunction takes clones, such as f.constprop.0, for their original.
func sameFunction(a, b symbol.Frame) bool {
	original := func(linkage string) string {
		name, _, _ := strings.Cut(linkage, ".")
		return name
	}
	return a.Function == b.Function || original(a.Linkage) != "" && original(a.Linkage) == original(b.Linkage)
}
