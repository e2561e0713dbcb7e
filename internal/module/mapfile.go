package module

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/linkmap"
	"github.com/backtrail/backtrail/internal/symbol"
)

// linkMap is the file that --map names.
type linkMap struct {
	*linkmap.File
	// alone stands for the program where there is no binary.
	alone *Image
}

// openMap reads the MAP file, which may be a pipe.
func (f *Finder) openMap(path string) error {
	text, err := os.Open(path)
	if err != nil {
		return err
	}
	defer text.Close()
	file, err := linkmap.Parse(text)
	if err != nil {
		return fmt.Errorf("%s cannot be used with --map: %w", path, err)
	}
	f.linkMap = &linkMap{File: file, alone: imageOfMap(path, file)}
	f.linkMap.alone.linkMap = f.linkMap
	if info, err := text.Stat(); err == nil && info.Mode().IsRegular() {
		f.linkMap.alone.Modified = info.ModTime()
		f.opened = append(f.opened, f.linkMap.alone)
	}
	return nil
}

// imageOfMap returns what a MAP file tells of a program by itself.
func imageOfMap(path string, file *linkmap.File) *Image {
	image := &Image{
		Path: path, DebugOnly: true, PointerSize: file.PointerSize,
		Windows: file.Windows, TimeStamp: file.TimeStamp, PreferredBase: file.Base,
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
	if !file.Windows {
		image.Start = image.Segments[0].Address &^ (PageSize - 1)
	}
	image.Movable = file.Windows || image.Start == 0 && slices.ContainsFunc(file.Sections, func(s linkmap.Section) bool { return s.Name == ".dynamic" })
	image.symbols = sync.OnceValue(func() *symbol.Table { return addMapNames(&symbol.Table{Kind: symbol.None}, image, file) })
	return image
}

// offerMap lets an image take names from the MAP file, if that turns out to be its own.
func (f *Finder) offerMap(image *Image) {
	if f.linkMap == nil || image.symbols == nil {
		return
	}
	own := image.symbols
	image.mapMisfit = sync.OnceValue(func() error { return differenceFromMap(image, f.linkMap.File) })
	image.linkMap = f.linkMap
	image.symbols = sync.OnceValue(func() *symbol.Table {
		if image.mapMisfit() != nil {
			return own()
		}
		return addMapNames(own(), image, f.linkMap.File)
	})
}

// Map returns the image that the MAP file makes by itself, or nil if none was named.
func (f *Finder) Map() *Image {
	if f.linkMap == nil {
		return nil
	}
	return f.linkMap.alone
}

// MapMisfit says why the MAP file, if one was named, is not an image's own.
func (m *Image) MapMisfit() error {
	if m.mapMisfit == nil || m.mapMisfit() == nil {
		return nil
	}
	return fmt.Errorf("%s is not the MAP file of %s (%w), so it was not used; pass the one from the same build", m.linkMap.alone.Path, m.Path, m.mapMisfit())
}

// IsMap reports whether an image is a MAP file and no more.
func (m *Image) IsMap() bool { return m.linkMap != nil && m.mapMisfit == nil }

// LinkedAs returns the name that a MAP file gives its program, or "".
func (m *Image) LinkedAs() string {
	if !m.IsMap() {
		return ""
	}
	return m.linkMap.Program
}

// IsBuildOf reports whether two images are known to come from one run of the linker.
func (m *Image) IsBuildOf(other *Image) bool {
	describes := func(a, b *Image) bool { return a.IsMap() && b.mapMisfit != nil && b.mapMisfit() == nil }
	return m == other || len(m.ID) > 0 && bytes.Equal(m.ID, other.ID) || describes(m, other) || describes(other, m)
}
