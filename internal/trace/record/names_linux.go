package record

import (
	"os"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/trace"
)

// siteNames names sites as the programs define them.
type siteNames struct {
	namer *trace.Namer

	modules []tracefile.Module
	pending []tracefile.Site
	known   []tracefile.Name
	// images has those of the modules that were found.
	images map[uint32]*module.Image
}

func newSiteNames(finder *locate.Finder) *siteNames {
	return &siteNames{images: map[uint32]*module.Image{}, namer: trace.NewNamer(func(want locate.Want) (*module.Image, error) {
		// The program is waiting, so a file that is not here is not downloaded.
		if _, err := os.Stat(want.Path); err != nil {
			return nil, err
		}
		return finder.Find(want)
	})}
}

func (n *siteNames) add(d *tracefile.Definitions) {
	n.modules, n.pending = append(n.modules, d.Modules...), append(n.pending, d.Sites...)
}

// namePending opens the new modules, while their programs wait, and writes the names of the new sites.
func (n *siteNames) namePending(w *tracefile.Writer) error {
	return mapped.Guard(func() error {
		modules, pending := n.modules, n.pending
		n.modules, n.pending = nil, nil
		for _, m := range modules {
			n.images[m.ID], _ = n.namer.Add(m)() // The namer reports an error if the module proves to matter.
		}
		for _, site := range pending {
			name := n.namer.Name(site)
			n.known = append(n.known, name)
			w.Name(name)
		}
		return nil
	})
}

func (n *siteNames) warnings() []string { return n.namer.Warnings }
