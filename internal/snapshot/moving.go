package snapshot

import "github.com/backtrail/backtrail/internal/cpu"

// VectorNote is Arch.Vectors.Note.
func VectorNote(arch *cpu.Arch) uint32 { return arch.Vectors.Note }

// VectorRegisters is Arch.Vectors.Split.
func VectorRegisters(arch *cpu.Arch, regset []byte) cpu.VectorValues {
	return arch.Vectors.Split(regset)
}
