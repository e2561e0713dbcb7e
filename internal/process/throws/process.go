//go:build linux

package throws

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// process is one that we write to, by way of a thread that is stopped.
type process struct {
	ptrace.Registers
	memory  *os.File
	regions []snapshot.Region
	// ring is zero if the process has none.
	ring uint64
}

func open(tid int) (*process, error) {
	registers, err := ptrace.ReadRegisters(tid)
	if err != nil {
		return nil, err
	}
	p := &process{Registers: registers}
	if p.memory, err = os.OpenFile(procfs.Path(tid, "mem"), os.O_RDWR, 0); err != nil {
		return nil, err
	}
	p.readMap()
	for page := range stubPages(p.regions, p.read) {
		p.ring = p.word(page+uint64(len(mark)), 0)
		break
	}
	return p, nil
}

func (p *process) close()   { p.memory.Close() }
func (p *process) readMap() { p.regions = snapshot.ParseMaps(procfs.Text(p.TID, "maps")) }

// read returns zeros for what cannot be read.
func (p *process) read(address uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = p.memory.ReadAt(data, int64(address))
	return data
}

func (p *process) write(address uint64, data []byte) error {
	_, err := p.memory.WriteAt(data, int64(address))
	return err
}

func (p *process) word(structure uint64, f field) uint64 {
	return wordIn(p.Arch, p.read(structure, int(f+1)*p.Arch.PointerSize), f)
}

// setWords writes some, from a field on.
func (p *process) setWords(structure uint64, first field, values ...uint64) error {
	var data []byte
	for _, value := range values {
		data = p.AppendWord(data, value)
	}
	return p.write(structure+uint64(int(first)*p.Arch.PointerSize), data)
}

// allocate maps new memory, at an address if that is free and not zero.
func (p *process) allocate(address, size, protection uint64) (uint64, error) {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	address, err := ptrace.MakeCall(p.TID, p.Arch.Tracing.Hooks.Calls.Map, address, size, protection, flags, math.MaxUint64, 0)
	if err != nil {
		return 0, fmt.Errorf("it cannot map the memory for that: %w", err)
	}
	p.readMap()
	return address, nil
}

// hook does nothing to a function that is hooked already, or that something else has changed.
func (p *process) hook(function *target) error {
	if start := function.code[:min(len(function.code), prologueSize)]; string(p.read(function.Address, len(start))) != string(start) {
		return nil
	}
	const hardwareCapabilities = 16 // AT_HWCAP
	if function.Mode == cpu.Compact && p.auxiliary(hardwareCapabilities)&p.Arch.Tracing.Hooks.CompactNeeds == 0 {
		return fmt.Errorf("%s is in an instruction set that has no long jump on this CPU", function.name)
	}
	if _, jump := assemble(p.Arch, function.Address, p.ring, function); jump.Bytes == nil {
		return fmt.Errorf("%s starts with instructions that cannot be moved", function.name)
	}
	page, err := p.pageFor(function)
	if err != nil {
		return err
	}
	stub, jump := assemble(p.Arch, page+codeOffset, p.ring, function)
	if jump.Bytes == nil {
		return errors.New("there is no free memory near " + function.name)
	}
	header := make([]byte, codeOffset)
	copy(header, p.AppendWord(p.AppendWord([]byte(mark), p.ring), function.Address))
	if err := p.write(page, append(header, stub.Bytes...)); err != nil {
		return err
	}
	return p.write(jump.Address, jump.Bytes)
}

func (p *process) auxiliary(key uint64) uint64 {
	return snapshot.AuxiliaryValue([]byte(procfs.Text(p.TID, "auxv")), p.Arch, key)
}

// pageFor returns one within reach of a function. A library that is loaded over and over gets the same one.
func (p *process) pageFor(function *target) (uint64, error) {
	for page := range stubPages(p.regions, p.read) {
		if p.word(page+uint64(len(mark)), 1) == function.Address {
			return page, nil
		}
	}
	reach := p.Arch.Tracing.Hooks.Reach
	for free := range freePages(p.regions, function.Address, reach, uint64(os.Getpagesize())) {
		// Another thread may have taken the place meanwhile.
		page, err := p.allocate(free, pageSize, unix.PROT_READ|unix.PROT_EXEC)
		if err != nil || page == free {
			return page, err
		}
	}
	return 0, errors.New("there is no free memory near " + function.name)
}

// freePages yields some within reach of an address: first those below it, which are in no heap's way.
func freePages(regions []snapshot.Region, near, reach, size uint64) iter.Seq[uint64] {
	// A page under this would let a null pointer be read through.
	const lowest = 64 << 10
	var below, above []uint64
	for i, region := range regions {
		gapStart := uint64(lowest)
		if i > 0 {
			gapStart = max(gapStart, regions[i-1].End)
		}
		end := min(region.Start, (near+reach)&^(size-1))
		switch page := end - size; {
		case end < gapStart+size || end == region.Start && strings.HasPrefix(region.Path, "[stack"):
		case page > near:
			above = append(above, page)
		case near-page < reach:
			below = append(below, page)
		}
	}
	slices.Reverse(below)
	return slices.Values(append(below, above...))
}
