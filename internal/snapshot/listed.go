package snapshot

import (
	"bytes"
	"errors"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
)

// ListedModule is an ELF image as a minidump lists it.
type ListedModule struct {
	// Want has no Near, and has Fits if there is neither an ID nor a header in memory to go by.
	Want      locate.Want
	Base, End uint64
}

// AddListedModule adds a module of a Linux process whose memory need not hold its headers.
func (s *Snapshot) AddListedModule(finder *locate.Finder, hints Hints, listed ListedModule) {
	search := moduleSearch{Snapshot: s, finder: finder, hints: hints}
	want, header := listed.Want, search.headerAt(listed.Base)
	if want.Path != VDSO && header.hasSegments() && bytes.Equal(header.id, want.ID) && want.Fits == nil {
		search.add(search.newModule(want, listed.Base, header))
		return
	}
	want.Near = hints.Near
	if len(want.ID) == 0 {
		want.Fits = func(image *module.Image) error {
			// A short ID is proof only if it is the start of a build ID.
			if listed.Want.Fits != nil {
				if err := listed.Want.Fits(image); err != nil || len(image.ID) > 0 {
					return err
				}
			}
			return search.fitsWithoutID(image, want, listed.Base, header)
		}
	}
	m := &module.Module{Path: want.Path, ID: want.ID, Main: want.Main, Base: listed.Base, End: listed.End, Bias: listed.Base}
	m.Load = func() (*module.Image, error) {
		if want.Path != VDSO {
			return finder.Find(want)
		}
		if header == nil {
			return nil, errors.New("the dump does not hold the kernel's vdso")
		}
		return finder.FromBytes(VDSO, bytes.Clone(Read(s.Memory, m.Base, int(min(m.End-m.Base, maxMemoryImage)))))
	}
	if header != nil {
		want.Start, m.Bias = listed.Base-header.bias, header.bias
	} else if m.Main {
		// Only a program is linked at a fixed address; libraries can wait until they are needed.
		m.Bias -= m.Image().Start
	}
	search.add(m)
}
