package module

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/mapped"
)

// usage is what a finder knows of when it may let its files go. Images refer to
// their debug files and to one another, so they are all released at once.
type usage struct {
	// turn is held while files are released, and guards holders.
	turn    sync.Mutex
	holders int
	// trimmed holds what was open at the last Trim.
	trimmed []imageKey
	// grown, which Finder.mu guards, is set when another image is opened.
	grown bool
}

// Hold marks the start of one of several jobs that may overlap. When none is left,
// the files are released if any of them has been rebuilt or removed.
func (f *Finder) Hold() (release func()) {
	f.turn.Lock()
	defer f.turn.Unlock()
	f.holders++
	return func() {
		f.turn.Lock()
		defer f.turn.Unlock()
		if f.holders--; f.holders > 0 || !f.grown {
			return
		}
		f.grown = false
		for from := range f.images {
			if from.version != (mapped.Version{}) && !from.version.IsAt(from.path) {
				_ = f.release() // Nothing was written, so nothing is lost.
				return
			}
		}
	}
}

// Trim ends one of a series of jobs, such as the crashes in a test suite. It
// releases the files, unless the job needed none but those of the job before.
func (f *Finder) Trim() {
	for from := range f.images {
		if !slices.Contains(f.trimmed, from) {
			f.trimmed = slices.Collect(maps.Keys(f.images))
			_ = f.release()
			return
		}
	}
}

// release closes every file, the last opened first.
func (f *Finder) release() (err error) {
	for len(f.closers) > 0 {
		last := f.closers[len(f.closers)-1]
		f.closers = f.closers[:len(f.closers)-1]
		err = errors.Join(err, last())
	}
	clear(f.images)
	f.opened = nil
	return err
}

// Close releases everything.
func (f *Finder) Close() error { return errors.Join(f.release(), f.downloads.Close()) }
