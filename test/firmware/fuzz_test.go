package firmware

import (
	"bytes"
	"strings"
	"testing"

	"github.com/backtrail/backtrail"
)

// FuzzDump reads any text as a log of real firmware, which must come back unchanged but for what is added.
func FuzzDump(f *testing.F) {
	at := moment{registers: make([]uint32, rvPC+1), flags: 0x0100000f, stack: []uint32{0, 0x080000d5, 0, 0xfffffff9, 0, 0, 0, 0, 0, 0x08000103, 0x080000a8, 0x01000000}}
	at.registers[sp], at.registers[lr], at.registers[pc] = 0x20002f00, 0x08000103, 0x080000aa
	for i, l := range layouts {
		f.Add(strings.Join(linesOf(l.print(at.asFault(i%2 == 0)), i), ""), false)
	}
	f.Add(espIDF(at), true)
	readers := map[bool]*backtrail.Reader{}
	for isRISCV, b := range map[bool]board{false: m4f, true: rv32} {
		reader, err := backtrail.Open(f.Context(), backtrail.Options{Files: []string{b.build(f, "-g -O2", "testdata/work.cpp")}, Sysroot: f.TempDir()})
		if err != nil {
			f.Fatal(err)
		}
		f.Cleanup(func() { reader.Close() })
		readers[isRISCV] = reader
	}
	f.Fuzz(func(t *testing.T, log string, isRISCV bool) {
		log = "\n" + strings.ReplaceAll(log, "=>", "") + "\n"
		var out bytes.Buffer
		if err := readers[isRISCV].Decode(t.Context(), &out, strings.NewReader(log)); err != nil {
			t.Fatal(err)
		}
		var kept strings.Builder
		for line := range strings.Lines(out.String()) {
			if !strings.HasPrefix(line, "    => ") || strings.Contains(log, line) {
				kept.WriteString(line)
			}
		}
		if kept.String() != log {
			t.Errorf("the text became %q", out.String())
		}
	})
}
