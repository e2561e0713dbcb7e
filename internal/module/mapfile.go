package module

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/linkmap"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
)

// linkMap is the file that --map names.
type linkMap struct {
	*linkmap.File
	// alone stands for the program where there is no binary.
	alone   *Image
	version mapped.Version
}

// readMap reads a MAP file, which may be a pipe.
func readMap(path string) (*linkMap, error) {
	text, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	m := &linkMap{}
	m.version, _ = mapped.VersionAt(path)
	if m.File, err = linkmap.Read(text); err != nil {
		return nil, fmt.Errorf("%s cannot be used with --map: %w", path, err)
	}
	m.alone = imageOfMap(path, m.File)
	m.alone.linkMap = m
	if info, err := text.Stat(); err == nil && info.Mode().IsRegular() {
		m.alone.Modified = info.ModTime()
	}
	return m, nil
}

// currentMap returns the MAP file, read again if it has been rebuilt, or nil if none was named.
func (f *Finder) currentMap() *linkMap {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.linkMap; m != nil && !m.alone.Modified.IsZero() && !m.version.IsAt(f.options.Map) {
		// One that cannot be read leaves the old one, which is checked against each image.
		fresh, _ := readMap(f.options.Map)
		f.linkMap = cmp.Or(fresh, m)
	}
	return f.linkMap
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
	m := f.currentMap()
	if m == nil || image.symbols == nil {
		return
	}
	own := image.symbols
	image.mapMisfit = sync.OnceValue(func() error { return differenceFromMap(image, m.File) })
	image.linkMap = m
	image.symbols = sync.OnceValue(func() *symbol.Table {
		if image.mapMisfit() != nil {
			return own()
		}
		return addMapNames(own(), image, m.File)
	})
}

// Map returns the image that the MAP file makes by itself, or nil if none was named.
func (f *Finder) Map() *Image {
	if m := f.currentMap(); m != nil {
		return m.alone
	}
	return nil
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
