package cpu

import (
	"debug/elf"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// These serve the code for live processes until it asks package cpus.
var (
	AMD64, I386, ARM, ARM64 *Arch
	ForMachine              func(elf.Machine, cursor.Order) *Arch
)
