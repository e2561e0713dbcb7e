package locate

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/system"
)

// Map returns the image that the MAP file makes by itself, or nil if none was named.
func (f *Finder) Map() *module.Image {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mapIsStale() {
		_ = f.readMap() // A failure leaves the old one, which is checked against each image.
	}
	return f.linkMap
}

// mapIsStale is false of a pipe, which has no time and cannot be read again.
func (f *Finder) mapIsStale() bool {
	return f.linkMap != nil && !f.linkMap.Modified.IsZero() && !f.mapVersion.IsAt(f.options.Map)
}

func (f *Finder) readMap() error {
	f.mapVersion, _ = mapped.VersionAt(f.options.Map)
	fresh, err := module.ReadMap(f.options.Map)
	f.linkMap = cmp.Or(fresh, f.linkMap)
	return err
}

func (f *Finder) offerMap(image *module.Image) {
	if linkMap := f.Map(); linkMap != nil {
		image.OfferMap(linkMap)
	}
}

// MapInstead returns the MAP file's image for a program whose binary is missing,
// if it fits the headers that were in memory. They may be nil.
func (f *Finder) MapInstead(header *elf.File, missing error) (*module.Image, error) {
	linkMap := f.Map()
	if linkMap == nil || linkMap.System != system.Linux || header == nil && !errors.Is(missing, ErrNotFound) {
		return nil, missing
	}
	if header != nil {
		if err := linkMap.DifferenceFromHeaders(header); err != nil {
			return nil, fmt.Errorf("%w. %s is not its MAP file either (%w)", missing, linkMap.Path, err)
		}
	}
	return linkMap, missing
}

// mapFitsPE is the same test for a Windows program.
func (f *Finder) mapFitsPE(timeStamp, size uint32) bool {
	m := f.Map()
	return m != nil && m.System == system.Windows && m.End <= uint64(size) && (m.TimeStamp == 0 || m.TimeStamp == timeStamp)
}
