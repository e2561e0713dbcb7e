package snapshot

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// auxv is the auxiliary vector that the kernel gave a process.
type auxv map[uint64]uint64

// The keys of the auxiliary vector, from <linux/auxvec.h>.
const (
	atProgramHeaders = 3
	atHeaderSize     = 4
	atHeaderCount    = 5
	AtEntry          = 9
	AtExecPath       = 31
	atVDSO           = 33
)

// AuxiliaryValue looks a key up in an auxiliary vector. It returns 0 for one that is missing.
func AuxiliaryValue(vector []byte, arch *cpu.Arch, key uint64) uint64 {
	return parseAuxv(vector, arch)[key]
}

func parseAuxv(data []byte, arch *cpu.Arch) auxv {
	vector := auxv{}
	for c := cursor.New(data, arch.Order); c.Left() > 0; {
		key := c.Uint(arch.PointerSize)
		if key == 0 {
			break
		}
		vector[key] = c.Uint(arch.PointerSize)
	}
	return vector
}
