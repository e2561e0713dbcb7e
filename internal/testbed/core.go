package testbed

import (
	"debug/elf"
	"testing"
)

// OffsetInCore returns where a core file keeps the byte at an address.
func OffsetInCore(t testing.TB, core string, address uint64) int64 {
	t.Helper()
	file, err := elf.Open(core)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD && address-segment.Vaddr < segment.Filesz {
			return int64(segment.Off + address - segment.Vaddr)
		}
	}
	t.Fatalf("%s does not hold %#x", core, address)
	return 0
}
