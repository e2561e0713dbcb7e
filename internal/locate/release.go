package locate

import (
	"errors"
	"maps"
	"slices"
	"sync"
)

// usage is what a finder knows of when it may let its files go. Images refer to
// their debug files and to one another, so they are all released at once.
type usage struct {
	// turn is held while files are released, and guards holders and trimmed.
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
		if f.Stale() {
			_ = f.release() // Nothing was written, so nothing is lost.
		}
	}
}

// Trim ends one of a series of jobs, such as the crashes in a test suite. It
// releases the files, unless the job needed none but those of the job before, or someone
// other than the caller may hold them.
func (f *Finder) Trim() {
	f.turn.Lock()
	defer f.turn.Unlock()
	if f.holders > 1 {
		return
	}
	for key := range f.images {
		if !slices.Contains(f.trimmed, key) {
			f.trimmed = slices.Collect(maps.Keys(f.images))
			_ = f.release()
			return
		}
	}
}

func (f *Finder) release() (err error) {
	for _, image := range f.loaded {
		if debug, supplement := image.Unindexed(); debug != "" && f.options.Unindexed != nil {
			f.options.Unindexed(debug, supplement)
		}
		err = errors.Join(err, image.Close())
	}
	clear(f.images)
	f.loaded = nil
	return err
}

// Close releases everything.
func (f *Finder) Close() error { return errors.Join(f.release(), f.downloads.Close()) }
