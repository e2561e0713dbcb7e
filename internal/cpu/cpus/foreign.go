package cpus

import (
	"debug/elf"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// ForeignCalls recognises the calls of a CPU that we cannot unwind. It returns
// how many bytes before a return address its call starts, or zero if there is none.
type ForeignCalls func(code *Preceding) int

// Preceding is the code that leads up to a return address.
type Preceding struct {
	Code  []byte
	Order cursor.Order
}

// read returns the value of some size that starts some bytes back, or zero.
func (p *Preceding) read(back, size int) uint64 {
	if back > len(p.Code) {
		return 0
	}
	c := cursor.New(p.Code[len(p.Code)-back:], p.Order)
	return c.Uint(size)
}

// ForeignCallsOf returns the matcher for the CPU that an ELF header names, or nil.
func ForeignCallsOf(machine elf.Machine, flags uint32) ForeignCalls {
	const mips16OrMicroMIPS = 0x06000000
	switch {
	case machine == elf.EM_MIPS && flags&mips16OrMicroMIPS == 0:
		return mipsCall
	case machine == elf.EM_RISCV:
		return riscvCall
	case machine == elf.EM_PPC || machine == elf.EM_PPC64:
		return powerCall
	}
	return nil
}

// mipsCall steps over the delay slot, which often belongs to another line.
func mipsCall(code *Preceding) int {
	const jal, jalx, jalr, branchAndLink, balc, jialc = 3, 0x1d, 9, 0x04100000, 0x3a, 0x7c0
	if w := code.read(8, 4); w>>26 == jal || w>>26 == jalx || w&0xfc00003f == jalr && w>>11&31 != 0 || w&0xfc1c0000 == branchAndLink {
		return 8
	}
	if w := code.read(4, 4); w>>26 == balc || w>>21 == jialc {
		return 4
	}
	return 0
}

func riscvCall(code *Preceding) int {
	const jalRA, jalrRA, compressedJalr, compressedJal = 0x0ef, 0x00e7, 0x9002, 0x2001
	if w := code.read(4, 4); w&0xfff == jalRA || w&0x7fff == jalrRA {
		return 4
	}
	if h := code.read(2, 2); h&0xf07f == compressedJalr && h != compressedJalr || h&0xe003 == compressedJal {
		return 2
	}
	return 0
}

// powerCall matches any branch with its link bit set.
func powerCall(code *Preceding) int {
	if w := code.read(4, 4); w&1 != 0 && (w>>26 == 16 || w>>26 == 18 || w>>26 == 19) {
		return 4
	}
	return 0
}
