// Package shadow runs a program one instruction at a time under QEMU, and keeps its
// true stack by watching calls and returns. For that it decodes no instruction and reads no
// table, so it is an oracle for the walk from any place where a thread can be stopped.
package shadow

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/emulator"
)

// trap is the signal that a step or a breakpoint stops with.
const trap = 5

// call is a call in progress, or a signal that is being handled.
type call struct {
	// returns is where the program will go on.
	returns uint64
	// before holds the registers just before.
	before cpu.Registers
	signal bool
}

// Program is a stopped program.
type Program struct {
	// calls is the true stack, outermost first.
	calls     []call
	registers cpu.Registers

	t      testing.TB
	arch   *cpu.Arch
	stub   *emulator.Program
	finder *locate.Finder
	auxv   []byte
	known  *snapshot.Snapshot
	pages  map[uint64][]byte
}

// native names the emulators of the CPUs that this machine can run by itself.
var native = map[string]string{"amd64": "qemu-x86_64", "386": "qemu-i386"}

// Start runs a program until it raises SIGTRAP.
func Start(t testing.TB, tc testbed.Toolchain, args ...string) *Program {
	t.Helper()
	qemu := cmp.Or(tc.Emulator, native[tc.Arch])
	testbed.Need(t, qemu)
	p := &Program{t: t, arch: cpus.Named(tc.Arch), stub: emulator.Start(t, append([]string{qemu, "-L", tc.Sysroot + "/"}, args...)...), pages: map[uint64][]byte{}}
	var err error
	if p.finder, err = locate.NewFinder(t.Context(), locate.Options{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.finder.Close() })
	if p.auxv = p.stub.Auxv(); p.stub.Resume("c") == 0 {
		t.Fatalf("%v ended without raising SIGTRAP", args)
	}
	p.registers = p.readRegisters()
	return p
}

// Places runs the program to its end, and yields it at each pc that is new for the caller.
func (p *Program) Places() iter.Seq[*snapshot.Snapshot] {
	type place struct{ pc, caller uint64 }
	arch, seen := p.arch, map[place]bool{}
	return func(yield func(*snapshot.Snapshot) bool) {
		for {
			here := place{pc: p.registers.Value(arch.PC)}
			if n := len(p.calls); n > 0 {
				here.caller = p.calls[n-1].returns
			}
			if !seen[here] && !yield(p.snapshot()) {
				return
			}
			seen[here] = true
			signal := p.step()
			if signal == 0 {
				return
			}
			p.follow()
			if signal != trap {
				p.calls = append(p.calls, call{p.registers.Value(arch.PC), p.registers, true})
				p.stub.Resume(fmt.Sprintf("vCont;S%02x", signal))
				p.registers = p.readRegisters()
				clear(p.pages)
			}
		}
	}
}

// step runs one instruction, or two if the first is a system call. QEMU may stop in a delay slot, where no real thread can stand.
func (p *Program) step() (signal int) {
	from := p.arch.Executing(&p.registers).Place()
	if signal = p.stub.Resume("s"); signal != trap || p.arch.DelaySlot == 0 {
		return signal
	}
	now := p.readRegisters()
	pc, before := now.Value(p.arch.PC), from
	before.Address = pc - p.arch.DelaySlot
	if before.Address-from.Address <= p.arch.DelaySlot && new(p.known.InstructionAt(before)).End() > pc {
		return p.stub.Resume("s")
	}
	return signal
}

// Assume sets the calls that were made before the stepping began, given innermost first.
func (p *Program) Assume(returns []uint64) {
	for _, address := range slices.Backward(returns) {
		p.calls = append(p.calls, call{returns: address})
	}
}

// Returns lists where the calls in progress will go on, innermost first.
func (p *Program) Returns() []uint64 {
	var addresses []uint64
	for _, c := range slices.Backward(p.calls) {
		addresses = append(addresses, c.returns)
	}
	return addresses
}

// follow tells from its effect whether the last instruction called or returned.
func (p *Program) follow() {
	arch, before := p.arch, p.registers
	p.registers = p.readRegisters()
	clear(p.pages)
	pc, sp := p.registers.Value(arch.PC), p.registers.Value(arch.SP)
	// When a step ends in QEMU's own code, it runs the instruction after that as well.
	const armKernelHelpers, leastSignalFrame, mipsT7 = 0xffff0000, 256, 15
	if n := len(p.calls) - 1; n >= 0 {
		if last := p.calls[n]; last.signal && sp+leastSignalFrame > last.before.Value(arch.SP) {
			p.calls, before = p.calls[:n], last.before
		} else if arch == arm.Arch && before.Value(arch.PC) >= armKernelHelpers {
			p.calls = p.calls[:n]
			before.Put(arch.PC, last.returns)
		}
	}
	from := before.Value(arch.PC)
	// libgcc's arithmetic for ARM returns from two calls at once.
	for n := len(p.calls) - 1; n >= max(len(p.calls)-2, 0); n-- {
		if p.calls[n].returns == pc && p.calls[n].before.Value(arch.SP) <= sp {
			p.calls = p.calls[:n]
			return
		}
	}
	link, reach := p.registers.Value(arch.LR)&^1, 4+arch.DelaySlot
	if arch.CallPushes() && sp == before.Value(arch.SP)-uint64(arch.PointerSize) {
		link, _ = (&snapshot.Snapshot{Arch: arch, Memory: p}).Pointer(sp)
		reach = cpu.MaxInstructionSize
	}
	if arch.DelaySlot != 0 {
		// A call's delay slot may move the stack pointer.
		before.Put(arch.SP, sp)
	}
	// MIPS's stubs for lazy binding call the loader, which goes on as if their caller had called it.
	byStub := arch.DelaySlot != 0 && len(p.calls) > 0 && p.calls[len(p.calls)-1].before.Value(arch.SP) == sp && p.calls[len(p.calls)-1].returns == p.registers.Value(mipsT7)
	if !byStub && link > from && link <= from+reach && (pc <= from || pc > link) {
		p.calls = append(p.calls, call{link, before, false})
	}
}

// View implements snapshot.Memory.
func (p *Program) View(address uint64) []byte {
	start := address &^ (module.PageSize - 1)
	page, ok := p.pages[start]
	if !ok && (p.known == nil || p.known.RegionAt(start) != nil || p.snapshot().RegionAt(start) != nil) {
		page = p.stub.Read(start, module.PageSize)
		p.pages[start] = page
	}
	return page[min(address-start, uint64(len(page))):]
}

// snapshot returns the program as it stands. It is the same one for as long as the memory map is.
func (p *Program) snapshot() *snapshot.Snapshot {
	var regions []snapshot.Region
	for _, m := range p.stub.Mappings() {
		// What is QEMU's own and read-only holds the signal trampolines.
		regions = append(regions, snapshot.Region{
			Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path,
			Readable: true, Writable: m.Writable, Executable: !m.Writable, Unlisted: m.Path != "",
		})
	}
	if p.known == nil || !slices.Equal(regions, p.known.Regions) {
		p.known = &snapshot.Snapshot{Arch: p.arch, Memory: p, Regions: regions}
		p.known.FindModules(p.finder, snapshot.Hints{Auxv: p.auxv})
	}
	p.known.Threads = []*snapshot.Thread{{Registers: p.registers}}
	return p.known
}
