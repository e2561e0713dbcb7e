package symbol

import (
	stdelf "debug/elf"
	"testing"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/testbed"
)

// The first few addresses are answered another way than the rest, and must get the same answers.
func TestAScanFindsWhatTheSortedTableDoes(t *testing.T) {
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.Thumb2, testbed.MIPS} {
		t.Run(toolchain.Name, func(t *testing.T) {
			file, err := elf.Parse(testbed.Read(t, toolchain.Build(t, testbed.Root("examples", "add.c"), "-static")))
			if err != nil {
				t.Fatal(err)
			}
			sorted, scanned, compared := FromSymtab(file, stdelf.SHT_SYMTAB, nil), FromSymtab(file, stdelf.SHT_SYMTAB, nil), 0
			sorted.scans.Store(scansBeforeSort)
			for s := range sorted.All() {
				for _, address := range []uint64{s.Address, s.Address + s.Size - 1, s.Address + s.Size} {
					scanned.scans.Store(0)
					got, _ := scanned.At(address)
					if want, _ := sorted.At(address); got != want {
						t.Fatalf("at %#x: %+v, want %+v", address, got, want)
					}
					compared++
				}
			}
			if compared < 1000 {
				t.Errorf("only %d addresses were compared", compared)
			}
		})
	}
}
