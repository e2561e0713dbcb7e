package cpus

import "github.com/backtrail/backtrail/internal/cpu"

func init() {
	cpu.I386, cpu.AMD64, cpu.ARM, cpu.ARM64, cpu.ForMachine = All[0], All[1], All[2], All[3], ForELF
}
