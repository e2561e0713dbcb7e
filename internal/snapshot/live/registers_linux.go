package live

import (
	stdelf "debug/elf"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// machine is how ptrace shows one CPU.
type machine struct {
	arch *cpu.Arch
	// size is that of the general registers. It tells a 32-bit thread from a 64-bit one.
	size   int
	execve systemCall
	// waits is set where the kernel restarts a call only after the tracer has seen it.
	waits *waitCalls
}

// systemCall is how a thread makes one call. Registers are indexes into the general set.
type systemCall struct {
	instruction []byte
	number      uint64
	register    int
	arguments   [3]int
}

var machines = []machine{
	{cpu.AMD64, 216, systemCall{[]byte{0x0f, 0x05}, 59, 10, [3]int{14, 13, 12}}, &amd64Waits},
	{cpu.I386, 68, systemCall{[]byte{0xcd, 0x80}, 11, 6, [3]int{0, 1, 2}}, &i386Waits},
	{cpu.ARM, 72, systemCall{[]byte{0, 0, 0, 0xef}, 11, 7, [3]int{0, 1, 2}}, nil},
	{cpu.ARM64, 272, systemCall{[]byte{1, 0, 0, 0xd4}, 221, 8, [3]int{0, 1, 2}}, nil},
}

// hostArch returns the CPU that we were built for, or nil.
func hostArch() *cpu.Arch {
	if i := slices.IndexFunc(machines, func(m machine) bool { return m.arch.Name == runtime.GOARCH }); i >= 0 {
		return machines[i].arch
	}
	return nil
}

func checkHost() error {
	if hostArch() == nil {
		return fmt.Errorf("running programs cannot be watched on %s; `backtrail core` and `backtrail decode` work here", runtime.GOARCH)
	}
	return nil
}

// generalSet is the general registers of a stopped thread, in the kernel's layout.
type generalSet struct {
	*machine
	tid  int
	data []byte
}

func transferSet(request, tid int, note uintptr, data []byte) ([]byte, error) {
	vector := unix.Iovec{Base: &data[0]}
	vector.SetLen(len(data))
	err := ptraceWith(request, tid, note, &vector)
	return data[:vector.Len], err
}

func readGeneralSet(tid int) (generalSet, error) {
	data, err := transferSet(unix.PTRACE_GETREGSET, tid, uintptr(stdelf.NT_PRSTATUS), make([]byte, 288))
	if err != nil {
		return generalSet{}, err
	}
	i := slices.IndexFunc(machines, func(m machine) bool { return m.size == len(data) })
	if i < 0 || machines[i].arch.PointerSize > hostArch().PointerSize {
		return generalSet{}, fmt.Errorf("a %s build of backtrail cannot read its registers; use the 64-bit build", runtime.GOARCH)
	}
	return generalSet{&machines[i], tid, data}, nil
}

func (g generalSet) write() error {
	_, err := transferSet(unix.PTRACE_SETREGSET, g.tid, uintptr(stdelf.NT_PRSTATUS), g.data)
	return err
}

// word returns a register by its index, with its sign extended.
func (g generalSet) word(index int) int64 {
	if g.arch.PointerSize == 4 {
		return int64(int32(binary.LittleEndian.Uint32(g.data[4*index:])))
	}
	return int64(binary.LittleEndian.Uint64(g.data[8*index:]))
}

func (g generalSet) setWord(index int, value int64) {
	size := g.arch.PointerSize
	copy(g.data[size*index:], binary.LittleEndian.AppendUint64(nil, uint64(value))[:size])
}

func (g generalSet) registers() cpu.Registers {
	// The size was checked when the set was read.
	registers, _ := g.arch.LinuxRegisters(g.data)
	return registers
}

// vectors returns nil on a CPU with no floating-point unit.
func (g generalSet) vectors() map[cpu.Register][]byte {
	data, err := transferSet(unix.PTRACE_GETREGSET, g.tid, uintptr(snapshot.VectorNote(g.arch)), make([]byte, 512))
	if err != nil {
		return nil
	}
	return snapshot.VectorRegisters(g.arch, data)
}

// readThread returns a stopped thread's registers, and its CPU.
func readThread(tid int) (*snapshot.Thread, *cpu.Arch, error) {
	set, err := readGeneralSet(tid)
	if err != nil {
		return nil, nil, err
	}
	return &snapshot.Thread{ID: tid, Registers: set.registers(), Vector: set.vectors()}, set.arch, nil
}

// readBlockedThread returns what the kernel tells of a thread that cannot be stopped: its sp and pc.
func readBlockedThread(tid int, arch *cpu.Arch) *snapshot.Thread {
	thread := &snapshot.Thread{ID: tid}
	if fields := strings.Fields(procText(tid, "syscall")); len(fields) >= 3 {
		thread.Registers.Put(arch.SP, hex(fields[len(fields)-2]))
		thread.Registers.Put(arch.PC, hex(fields[len(fields)-1]))
	}
	return thread
}
