// Package shadow runs a program one instruction at a time under QEMU, and keeps its
// true stack by watching calls and returns. For that it decodes no instruction and reads no
// table, so it is an oracle for the walk from any place where a thread can be stopped.
package shadow

import (
	"bufio"
	"fmt"
	"iter"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/testbed"
)

// The program's memory is at a known place in QEMU's own.
const (
	guestBase = 1 << 44
	guestSize = 1 << 40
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

	stub   *stub
	pid    int
	memory *os.File
	finder *locate.Finder
	auxv   []byte
	known  *snapshot.Snapshot
	pages  map[uint64][]byte
}

var emulators = map[string]struct {
	name string
	arch *cpu.Arch
}{"amd64": {"qemu-x86_64", x86.AMD64}, "386": {"qemu-i386", x86.I386}, "arm": {"qemu-arm", arm.Arch}, "arm64": {"qemu-aarch64", arm64.Arch}}

// Start runs a program until it raises SIGTRAP.
func Start(t testing.TB, tc testbed.Toolchain, args ...string) *Program {
	t.Helper()
	emulator := emulators[tc.Arch]
	testbed.Need(t, emulator.name)
	socket := filepath.Join(t.TempDir(), "s")
	flags := []string{"-g", socket, "-B", fmt.Sprint(guestBase), "-L", tc.Sysroot + "/"}
	qemu := exec.CommandContext(t.Context(), emulator.name, append(flags, args...)...)
	qemu.Env = []string{}
	if err := qemu.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = qemu.Wait() })
	conn, err := net.Dial("unix", socket)
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); conn, err = net.Dial("unix", socket) {
		time.Sleep(5 * time.Millisecond)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	p := &Program{stub: &stub{t, emulator.arch, conn, bufio.NewReader(conn)}, pid: qemu.Process.Pid, pages: map[uint64][]byte{}}
	if p.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", p.pid)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.memory.Close() })
	if p.finder, err = locate.NewFinder(t.Context(), locate.Options{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.finder.Close() })
	if p.auxv = p.stub.auxv(); p.stub.resume("c") == 0 {
		t.Fatalf("%v ended without raising SIGTRAP", args)
	}
	p.registers = p.stub.registers()
	return p
}

// Places runs the program to its end, and yields it at each pc that is new for the caller.
func (p *Program) Places() iter.Seq[*snapshot.Snapshot] {
	type place struct{ pc, caller uint64 }
	arch, seen := p.stub.arch, map[place]bool{}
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
			signal := p.stub.resume("s")
			if signal == 0 {
				return
			}
			p.follow()
			if signal != trap {
				p.calls = append(p.calls, call{p.registers.Value(arch.PC), p.registers, true})
				p.stub.resume(fmt.Sprintf("vCont;S%02x", signal))
				p.registers = p.stub.registers()
				clear(p.pages)
			}
		}
	}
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
	arch, before := p.stub.arch, p.registers
	p.registers = p.stub.registers()
	clear(p.pages)
	pc, sp := p.registers.Value(arch.PC), p.registers.Value(arch.SP)
	// When a step ends in QEMU's own code, it runs the instruction after that as well.
	const armKernelHelpers, leastSignalFrame = 0xffff0000, 256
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
	link, reach := p.registers.Value(arch.LR)&^1, uint64(4)
	if arch.CallPushes() && sp == before.Value(arch.SP)-uint64(arch.PointerSize) {
		link, _ = (&snapshot.Snapshot{Arch: arch, Memory: p}).Pointer(sp)
		reach = cpu.MaxInstructionSize
	}
	if link > from && link <= from+reach && (pc <= from || pc > link) {
		p.calls = append(p.calls, call{link, before, false})
	}
}

// View implements snapshot.Memory.
func (p *Program) View(address uint64) []byte {
	start := address &^ (module.PageSize - 1)
	page, ok := p.pages[start]
	if !ok && start < guestSize && (p.known == nil || p.known.RegionAt(start) != nil || p.snapshot().RegionAt(start) != nil) {
		page = make([]byte, module.PageSize)
		if _, err := p.memory.ReadAt(page, guestBase+int64(start)); err != nil {
			page = nil
		}
		p.pages[start] = page
	}
	return page[min(address-start, uint64(len(page))):]
}

// snapshot returns the program as it stands. It is the same one for as long as the memory map is.
func (p *Program) snapshot() *snapshot.Snapshot {
	var regions []snapshot.Region
	for _, r := range snapshot.ParseMaps(string(testbed.Read(p.stub.t, fmt.Sprintf("/proc/%d/maps", p.pid)))) {
		if r.Start-guestBase >= guestSize || !r.Readable {
			continue
		}
		// QEMU maps nothing as executable. What is its own and read-only holds the signal trampolines.
		r.Start, r.End, r.Unlisted, r.Executable = r.Start-guestBase, r.End-guestBase, r.Path != "", !r.Writable
		regions = append(regions, r)
	}
	if p.known == nil || !slices.Equal(regions, p.known.Regions) {
		p.known = &snapshot.Snapshot{Arch: p.stub.arch, Memory: p, Regions: regions}
		p.known.FindModules(p.finder, snapshot.Hints{Auxv: p.auxv})
	}
	p.known.Threads = []*snapshot.Thread{{Registers: p.registers}}
	return p.known
}
