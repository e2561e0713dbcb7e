package explain

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

const (
	longestInstruction = 15
	// widestAccess is the most that one instruction reads or writes in one go.
	widestAccess = 64
)

// use is one use of memory by the instruction that a frame stopped at. No core
// says whether a fault was a read or a write, so the instruction has to.
type use struct {
	access  Access
	address uint64
	// known is clear if the registers do not give the address.
	known bool
	// onStack is set if the address is counted from the stack pointer or the frame pointer.
	onStack bool
}

func (u use) covers(address uint64) bool { return u.known && address-u.address < widestAccess }

func (c *crash) instructionAt(frame *unwind.Frame) (cpu.Instruction, []use) {
	arch, pc := c.snapshot.Arch, frame.PC.Address()
	code := snapshot.Read(c.snapshot, pc, longestInstruction)
	instruction, _ := arch.Decode(code, frame.PC.Place().At(pc))
	registers := &frame.State.Registers
	if frame.FoundBy == unwind.Context {
		// The walk mends a frame pointer that is wrong, but the instruction used it as it was.
		registers = &c.stack.Thread.Registers
	}
	var uses []use
	for _, access := range arch.Accesses(&instruction) {
		u := use{access: Read, onStack: access.Base == arch.SP || access.Base == arch.FP && !access.Partial && access.Index == cpu.None}
		if access.Write {
			u.access = Write
		}
		u.address, u.known = access.Address(arch, registers)
		uses = append(uses, u)
	}
	return instruction, uses
}

// faultingUse picks the use that faulted.
func (c *crash) faultingUse(uses []use) (use, bool) {
	i := slices.IndexFunc(uses, func(u use) bool {
		if c.fault.HasAddress {
			return u.covers(c.fault.Address)
		}
		return c.refuses(u)
	})
	switch {
	case i >= 0:
		return uses[i], true
	case len(uses) == 0 || slices.ContainsFunc(uses, func(u use) bool { return u.access != uses[0].access }):
		return use{}, false
	}
	instruction, _ := c.instructionAt(&c.frames[0])
	return uses[0], c.fault.HasAddress || instruction.Flow == cpu.Next || uses[0].access == Write
}

// refuses reports whether a use must fault, as far as the snapshot shows.
func (c *crash) refuses(u use) bool {
	if len(c.snapshot.Regions) == 0 {
		return u.known && len(c.snapshot.View(u.address)) == 0
	}
	region := c.snapshot.RegionAt(u.address)
	return u.known && (region == nil || !region.Unlisted && !region.Writable && (!region.Readable || u.access == Write))
}

func (c *crash) instructionText(frame *unwind.Frame) string {
	pc := frame.PC.Address()
	_, text := c.snapshot.Arch.Disassemble(snapshot.Read(c.snapshot, pc, longestInstruction), frame.PC.Place().At(pc), nil)
	return text
}

// touches reports whether the instruction that a frame stopped at uses an address.
func (c *crash) touches(frame *unwind.Frame, address uint64) bool {
	_, uses := c.instructionAt(frame)
	return frame.PC.Address() == address || slices.ContainsFunc(uses, func(u use) bool { return u.covers(address) })
}
