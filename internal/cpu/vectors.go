package cpu

import (
	"math"
	"strconv"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Vectors describes the floating-point and vector registers.
type Vectors struct {
	// First is the DWARF number of the first of Count registers, each of Size bytes.
	First, Count Register
	Size         int
	// Prefix starts the name of the part of one that a callee saves, which has SavedSize bytes.
	Prefix    string
	SavedSize int
	// Preserved holds those that a callee must restore, counted from First.
	Preserved Set
	// FirstHalf, if not zero, starts a second numbering of the first registers by their halves, named with HalfPrefix.
	FirstHalf  Register
	HalfPrefix string
	// Note is the type of the core note, and of the ptrace register set, that holds them from Offset on.
	Note   uint32
	Offset int
	// Paired is set if an odd register may be only the upper half of the even one before it. Tables then tell
	// of each half that is saved, and the kernel leaves the odd one's place in the set with all its bits set.
	Paired bool
}

// VectorValues holds floating-point and vector registers by DWARF number.
type VectorValues map[Register][]byte

// Split returns views of the registers in a Linux register set.
func (v *Vectors) Split(regset []byte) VectorValues {
	values := make(VectorValues, v.Count)
	for i := range v.Count {
		if start := v.Offset + int(i)*v.Size; start+v.Size <= len(regset) {
			values[v.First+i] = regset[start : start+v.Size]
		}
	}
	return values
}

// UpperHalf returns a register that is only that of the one before it, or nil.
func (a *Arch) UpperHalf(values VectorValues, register Register) []byte {
	v, even := &a.Vectors, values[register-1]
	if !v.Paired || (register-v.First)%2 == 0 || len(even) != v.Size || a.Order.Uint(values[register]) != math.MaxUint64 {
		return nil
	}
	return a.Order.AppendUint(nil, a.Order.Uint(even)>>32, v.Size/2)
}

// SavedPart returns where a whole register starts, from where a table says that it is saved, and how much of it is.
func (a *Arch) SavedPart(whole Register) (offset, size int) {
	switch v := &a.Vectors; {
	case !v.Paired || (whole-v.First)%2 != 0:
		return 0, v.SavedSize
	case a.Order == cursor.Big:
		return -v.SavedSize, v.Size
	default:
		return 0, v.Size
	}
}

func (v *Vectors) isHalf(register Register) bool {
	return v.FirstHalf != 0 && register-v.FirstHalf < v.Count
}

// Part returns the whole register that holds one that DWARF names, and which of its bytes.
func (v *Vectors) Part(register Register) (whole Register, offset, size int) {
	if !v.isHalf(register) {
		return register, 0, v.Size
	}
	half := register - v.FirstHalf
	return v.First + half/2, int(half%2) * v.Size / 2, v.Size / 2
}

// IsPreserved reports whether a callee must restore a whole register.
func (v *Vectors) IsPreserved(whole Register) bool { return v.Preserved.Has(whole - v.First) }

// SavedRegister returns the name of a register of either kind, and the size of what a callee saves of it.
func (a *Arch) SavedRegister(register Register) (name string, size int) {
	switch v := &a.Vectors; {
	case int(register) < len(a.RegisterNames) && a.RegisterNames[register] != "":
		return a.RegisterNames[register], a.PointerSize
	case v.isHalf(register):
		return v.HalfPrefix + strconv.Itoa(int(register-v.FirstHalf)), v.Size / 2
	default:
		return v.Prefix + strconv.Itoa(int(register-v.First)), v.SavedSize
	}
}
