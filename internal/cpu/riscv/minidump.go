package riscv

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/minidump"
)

// dumps describes MDRawContextRISCV64 or MDRawContextRISCV.
func dumps(word int64) cpu.Minidump {
	if word == 4 {
		return cpu.Minidump{Processors: []uint16{minidump.RISCV32}, Name: "riscv", Layout: narrowContext}
	}
	return cpu.Minidump{Processors: []uint16{minidump.RISCV64}, Name: "riscv64", Layout: func([]byte) *cpu.ContextLayout {
		return &cpu.ContextLayout{GeneralAt: 8, General: kernelOrder, VectorsAt: 264, HasVectors: 0x2}
	}}
}

// narrowContext knows Breakpad's first layout by the pc, which it has where later ones have their version.
func narrowContext(context []byte) *cpu.ContextLayout {
	const newestVersion = 1
	if c := cursor.At(context, cursor.Little, 4); c.U32() > newestVersion {
		return &cpu.ContextLayout{GeneralAt: 4, General: kernelOrder}
	}
	return &cpu.ContextLayout{GeneralAt: 8, General: kernelOrder}
}
