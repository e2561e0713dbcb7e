package snapshot

import (
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

func TestReadsCrossBlocksInEitherByteOrder(t *testing.T) {
	memory := NewBlocks([]Block{{0x103, []byte("\x04ab")}, {0x101, []byte{9}}, {0x100, []byte{1, 2, 3}}, {0x200, nil}})
	for order, want := range map[cursor.Order]uint64{cursor.Little: 0x04030201, cursor.Big: 0x01020304} {
		s := &Snapshot{Arch: &cpu.Arch{Order: order, PointerSize: 4}, Memory: memory}
		if got, ok := s.Pointer(0x100); !ok || got != want {
			t.Errorf("the pointer is %#x, want %#x", got, want)
		}
		if _, ok := s.Pointer(0x103); ok || len(s.View(0xff)) > 0 || len(s.View(0x200)) > 0 {
			t.Error("there is memory outside the blocks")
		}
		if text, whole := s.CString(0x104, 10); text != "ab" || whole {
			t.Errorf("the string is %q", text)
		}
	}
}

func TestParseMaps(t *testing.T) {
	got := ParseMaps(`1000-2000 r-xp 00003000 08:01 12      /my app\012x (deleted)
3000-4000 rw-p 00000000 00:00 0
3000-5000 rw-p 00000000 00:00 0       [heap]
damaged
`)
	want := []Region{
		{Start: 0x1000, End: 0x2000, Readable: true, Executable: true, Path: "/my app\nx", Offset: 0x3000, Deleted: true},
		{Start: 0x3000, End: 0x5000, Readable: true, Writable: true, Path: "[heap]"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("the regions are %+v", got)
	}
}
