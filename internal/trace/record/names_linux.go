package record

import (
	"errors"
	"os"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/trace"
)

// names names sites as the programs define them.
type names struct {
	namer     *trace.Namer
	newFinder func() (*module.Finder, error)
	// finders has the one in use last. A finder opens a path once, so when a
	// file in opened changes, as a plug-in that is reloaded does, we need another.
	finders []*module.Finder
	opened  map[string]os.FileInfo

	modules []tracefile.Module
	pending []tracefile.Site
	known   []tracefile.Name
}

func newNames(newFinder func() (*module.Finder, error)) *names {
	n := &names{newFinder: newFinder}
	n.namer = trace.NewNamer(n.find)
	return n
}

func (n *names) find(want module.Want) (*module.Image, error) {
	now, err := os.Stat(want.Path)
	if err != nil {
		return nil, err
	}
	before := n.opened[want.Path]
	if len(n.finders) == 0 || before != nil && (!os.SameFile(before, now) || !before.ModTime().Equal(now.ModTime())) {
		finder, err := n.newFinder()
		if err != nil {
			return nil, err
		}
		n.finders, n.opened = append(n.finders, finder), map[string]os.FileInfo{}
	}
	n.opened[want.Path] = now
	return n.finders[len(n.finders)-1].Find(want)
}

func (n *names) add(d *tracefile.Definitions) {
	n.modules, n.pending = append(n.modules, d.Modules...), append(n.pending, d.Sites...)
}

// namePending opens the new modules, while their programs wait, and writes the names of the new sites.
func (n *names) namePending(w *tracefile.Writer) error {
	return mapped.Guard(func() error {
		modules, pending := n.modules, n.pending
		n.modules, n.pending = nil, nil
		for _, m := range modules {
			_, _ = n.namer.Add(m)() // The namer reports an error if the module proves to matter.
		}
		for _, site := range pending {
			name := n.namer.Name(site)
			n.known = append(n.known, name)
			w.Name(name)
		}
		return nil
	})
}

func (n *names) warnings() []string { return n.namer.Warnings }

func (n *names) close() error {
	var err error
	for _, finder := range n.finders {
		err = errors.Join(err, finder.Close())
	}
	return err
}
