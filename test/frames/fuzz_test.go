package frames

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/analyze"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/dump"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// FuzzVariables damages a real program's types and locations. Each three bytes of the input are a place and its new byte.
func FuzzVariables(f *testing.F) {
	f.Setenv("BACKTRAIL_CACHE", "off")
	program := testbed.GCC.Build(f, "testdata/values.c", "-g", "-O2", "-static")
	core, original := testbed.GCC.Core(f, program), testbed.Read(f, program)
	file, err := elf.Open(program)
	if err != nil {
		f.Fatal(err)
	}
	defer file.Close()
	var places []uint64
	for _, name := range []string{".debug_info", ".debug_abbrev", ".debug_loclists"} {
		for i := range file.Section(name).Size {
			places = append(places, file.Section(name).Offset+i)
		}
	}
	random := rand.NewChaCha8([32]byte{})
	for range 30 {
		seed := make([]byte, 12)
		_, _ = random.Read(seed)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		damaged := slices.Clone(original)
		for ; len(edits) >= 3; edits = edits[3:] {
			damaged[places[int(binary.LittleEndian.Uint16(edits))%len(places)]] = edits[2]
		}
		finder, err := locate.NewFinder(t.Context(), locate.Options{Files: []string{testbed.Write(t, program, damaged)}})
		if err != nil {
			t.Fatal(err)
		}
		defer finder.Close()
		err = dump.With(t.Context(), core, finder, func(s *snapshot.Snapshot) error {
			r := analyze.Build(s, analyze.Options{Locals: true, Anatomy: true, Page: true})
			if err := r.WriteText(io.Discard, report.TextOptions{}); err != nil {
				return err
			}
			return r.WriteHTML(io.Discard)
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
