package oracle

import (
	"bytes"
	stdelf "debug/elf"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/testbed"
)

// Library returns the path of one of a toolchain's shared libraries.
func Library(t testing.TB, tc testbed.Toolchain, name string) string {
	t.Helper()
	testbed.Need(t, tc.CC[0])
	path := strings.TrimSpace(testbed.Output(t, slices.Concat(tc.CC, []string{"-print-file-name=" + name})...))
	testbed.Need(t, "/"+strings.TrimPrefix(path, "/"))
	return path
}

// Load returns the image of a file's contents.
func Load(t testing.TB, data []byte) *module.Image {
	t.Helper()
	finder, err := locate.NewFinder(t.Context(), locate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { finder.Close() })
	image, err := finder.FromBytes("program", data)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

// Hide returns a copy of an ELF file that has no unwind tables or debug info, nor a way to find any.
func Hide(t testing.TB, data []byte, strip bool) []byte {
	t.Helper()
	return hide(t, data, `^\.(eh_frame|debug_|ARM\.ex|gnu_debug|note\.gnu\.build-id)`, strip)
}

// hide blanks the sections whose names match, and the segments that are made of them alone.
func hide(t testing.TB, original []byte, names string, strip bool) []byte {
	t.Helper()
	file, err := elf.Parse(original)
	if err != nil {
		t.Fatal(err)
	}
	data, word, hidden := bytes.Clone(original), uint64(file.WordSize), regexp.MustCompile(names)
	at := func(offset uint64) uint64 { return uint64(binary.LittleEndian.Uint32(data[offset:])) }
	segments, sections := at(24+word), at(24+2*word)
	for i := range file.Sections {
		s := &file.Sections[i]
		if !hidden.MatchString(s.Name) && (!strip || s.Type != stdelf.SHT_SYMTAB) {
			continue
		}
		clear(data[sections+uint64(i)*(16+6*word):][:8])
		clear(data[s.Offset:][:s.Size])
		for j, segment := range file.Segments {
			if segment.Offset == s.Offset && segment.FileSize == s.Size && segment.Type != stdelf.PT_LOAD {
				clear(data[segments+uint64(j)*(8+6*word):][:4])
			}
		}
	}
	return data
}
