package module

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/linkmap"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/system"
)

// mapFile is the reader of a linker's MAP file.
type mapFile struct {
	silent
	*linkmap.File
}

// ReadMap returns the image of a MAP file, which may be a pipe.
func ReadMap(path string) (*Image, error) {
	text, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	file, err := linkmap.Read(text)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used with --map: %w", path, err)
	}
	image := imageOfMap(path, file)
	if info, err := text.Stat(); err == nil && info.Mode().IsRegular() {
		image.Modified = info.ModTime()
	}
	return image, nil
}

// imageOfMap returns what a MAP file tells of a program by itself.
func imageOfMap(path string, file *linkmap.File) *Image {
	image := &Image{
		Path: path, Format: MAP, DebugOnly: true, PointerSize: file.PointerSize,
		TimeStamp: file.TimeStamp, PreferredBase: file.Base, own: mapFile{File: file},
	}
	for _, s := range file.Stretches {
		// A linker pads between sections, but never by a page within a segment.
		last := len(image.Segments) - 1
		if last >= 0 && image.Segments[last].Executable != s.Data && s.Address-image.End < PageSize {
			image.Segments[last].Size = s.Address + s.Size - image.Segments[last].Address
		} else {
			image.Segments = append(image.Segments, Segment{Address: s.Address, Size: s.Size, Executable: !s.Data})
		}
		image.End = s.Address + s.Size
	}
	if file.Windows {
		image.System = system.Windows
	} else {
		image.Start = image.Segments[0].Address &^ (PageSize - 1)
	}
	image.Movable = file.Windows || image.Start == 0 && slices.ContainsFunc(file.Sections, func(s linkmap.Section) bool { return s.Name == ".dynamic" })
	image.symbols = sync.OnceValue(func() *symbol.Table { return addMapNames(&symbol.Table{Kind: symbol.None}, image, file) })
	return image
}

// OfferMap lets a new image take names from the image of a MAP file, if that turns out to be its own.
func (m *Image) OfferMap(linkMap *Image) {
	own := m.symbols
	m.mapMisfit = sync.OnceValue(func() error {
		if err := differenceFromMap(m, linkMap); err != nil {
			return fmt.Errorf("%s is not the MAP file of %s (%w), so it was not used; pass the one from the same build", linkMap.Path, m.Path, err)
		}
		return nil
	})
	m.symbols = sync.OnceValue(func() *symbol.Table {
		if m.mapMisfit() != nil {
			return own()
		}
		return addMapNames(own(), m, linkMap.own.(mapFile).File)
	})
}

// MapMisfit says why the MAP file, if one was offered, is not the image's own.
func (m *Image) MapMisfit() error {
	if m.mapMisfit == nil {
		return nil
	}
	return m.mapMisfit()
}

// LinkedAs returns the name that a MAP file gives its program, or "".
func (m *Image) LinkedAs() string {
	if file, ok := m.own.(mapFile); ok {
		return file.Program
	}
	return ""
}

// IsBuildOf reports whether two images are known to come from one run of the linker.
func (m *Image) IsBuildOf(other *Image) bool {
	describes := func(a, b *Image) bool { return a.Format == MAP && b.mapMisfit != nil && b.mapMisfit() == nil }
	return m == other || len(m.ID) > 0 && bytes.Equal(m.ID, other.ID) || describes(m, other) || describes(other, m)
}
