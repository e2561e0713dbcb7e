package ptrace

import (
	stdelf "debug/elf"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// maxSetSize is more than any register set that we read.
const maxSetSize = 512

// Host returns the CPU that we were built for, or nil if its programs cannot be watched.
func Host() *cpu.Arch {
	if arch := cpus.Named(runtime.GOARCH); arch != nil && arch.Tracing.SetSize != 0 {
		return arch
	}
	return nil
}

// Registers are the general registers of a stopped thread. Changes to them take effect with Write.
type Registers struct {
	cpu.Registers
	Arch *cpu.Arch
	TID  int
	// set is what was read, in the kernel's layout, which has more than the CPU's registers.
	set []byte
}

// ReadRegisters reads those of a stopped thread.
func ReadRegisters(tid int) (Registers, error) {
	set, err := transferSet(unix.PTRACE_GETREGSET, tid, uint32(stdelf.NT_PRSTATUS), make([]byte, maxSetSize))
	if err != nil {
		return Registers{}, err
	}
	i := slices.IndexFunc(cpus.All, func(arch *cpu.Arch) bool { return arch.Tracing.SetSize == len(set) && arch.Order == Host().Order })
	if i < 0 || cpus.All[i].PointerSize > Host().PointerSize {
		return Registers{}, fmt.Errorf("a %s build of backtrail cannot read its registers; use the 64-bit build", runtime.GOARCH)
	}
	registers, err := cpus.All[i].LinuxRegisters(set)
	return Registers{registers, cpus.All[i], tid, set}, err
}

// Write gives the thread these registers.
func (r *Registers) Write() error {
	set, size := slices.Clone(r.set), r.Arch.PointerSize
	for i, register := range r.Arch.Linux.General {
		if value, known := r.Get(register); known {
			copy(set[i*size:], r.AppendWord(nil, value))
		}
	}
	_, err := transferSet(unix.PTRACE_SETREGSET, r.TID, uint32(stdelf.NT_PRSTATUS), set)
	return err
}

// AppendWord appends a value as the thread's memory would hold a pointer.
func (r *Registers) AppendWord(data []byte, value uint64) []byte {
	if r.Arch.PointerSize == 4 {
		return binary.NativeEndian.AppendUint32(data, uint32(value))
	}
	return binary.NativeEndian.AppendUint64(data, value)
}

// Set returns the NT_PRSTATUS register set as it was read.
func (r *Registers) Set() []byte { return r.set }

// PC returns the program counter.
func (r *Registers) PC() uint64 { return r.Value(r.Arch.PC) }

// SP returns the stack pointer.
func (r *Registers) SP() uint64 { return r.Value(r.Arch.SP) }

// Mode returns the instruction set that the thread is running.
func (r *Registers) Mode() cpu.Mode {
	if r.Value(r.Arch.Flags)&r.Arch.ModeFlag != 0 {
		return cpu.Compact
	}
	return cpu.Standard
}

// Code returns some bytes of the thread's code, or nothing if we may not read them.
func (r *Registers) Code(address uint64, size int) string {
	code := make([]byte, size)
	n, _ := unix.PtracePeekText(r.TID, uintptr(address), code)
	return string(code[:n])
}

// readWord reads a pointer-sized word of the thread's memory.
func (r *Registers) readWord(address uint64) (uint64, bool) {
	word := r.Code(address, r.Arch.PointerSize)
	return r.Arch.Order.Uint([]byte(word)), len(word) == r.Arch.PointerSize
}

// Vectors returns nil on a CPU with no floating-point unit.
func (r *Registers) Vectors() cpu.VectorValues {
	set, err := transferSet(unix.PTRACE_GETREGSET, r.TID, r.Arch.Vectors.Note, make([]byte, maxSetSize))
	if err != nil {
		return nil
	}
	return r.Arch.Vectors.Split(set)
}

// ThreadPointer returns zero if the kernel does not tell it.
func (r *Registers) ThreadPointer() uint64 {
	threads := &r.Arch.Linux.Threads
	if threads.Note != 0 {
		if note, err := transferSet(unix.PTRACE_GETREGSET, r.TID, threads.Note, make([]byte, maxSetSize)); err == nil {
			return threads.ThreadPointer(r.set, note)
		}
	}
	if threads.Request == 0 {
		return threads.ThreadPointer(r.set, nil)
	}
	var pointer uintptr
	_ = requestWith(threads.Request, r.TID, 0, &pointer)
	return uint64(pointer)
}

// word returns a word of the kernel's set.
func (r *Registers) word(index int) uint64 {
	c := cursor.At(r.set, r.Arch.Order, uint64(index*r.Arch.PointerSize))
	return c.Uint(r.Arch.PointerSize)
}

func transferSet(kind, tid int, note uint32, set []byte) ([]byte, error) {
	vector := unix.Iovec{Base: &set[0]}
	vector.SetLen(len(set))
	err := requestWith(kind, tid, uintptr(note), &vector)
	return set[:vector.Len], err
}
