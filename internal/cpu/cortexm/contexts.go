package cortexm

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// mostContexts bounds the readings of one printout. Real ones have eight at most.
const mostContexts = 32

// reading works out where the stack pointer was before a fault. What a handler prints as "SP" may be
// that, the address of the frame that the CPU pushed, or its own.
type reading struct {
	*cpu.Printout
	hasFPU bool
	// labelled holds the registers as they were printed, without the stack pointer.
	labelled cpu.Registers
	// returns is zero if EXC_RETURN was not printed.
	returns excReturn
	// pointers are what may be the stack pointer or the frame's address.
	pointers []uint64
	found    []cpu.Registers
}

func contexts(a *cpu.Arch, p *cpu.Printout, hasFPU bool) []cpu.Registers {
	r := reading{Printout: p, hasFPU: hasFPU, labelled: p.Registers(a)}
	r.readLabels()
	frames := r.frames()
	named := slices.DeleteFunc(slices.Clone(frames), func(basic uint64) bool { return !r.isPointedAt(basic) })
	if len(named) > 0 {
		frames = named
	}
	for _, basic := range frames {
		r.addFrame(basic)
	}
	if _, hasPC := r.labelled.Get(pc); hasPC && len(named) == 0 {
		r.addPointers(len(frames) > 0)
	}
	return r.found
}

func (r *reading) readLabels() {
	given, _ := r.First("exc_return")
	links := r.All("lr")
	// A handler's own lr is often printed under the same name as the stacked one.
	if i := slices.IndexFunc(links, isExceptionReturn); i >= 0 && len(links) > 1 && links[0] != links[1] {
		if given == 0 {
			given = links[i]
		}
		r.labelled.Put(lr, slices.Delete(links, i, i+1)[0])
	}
	if isExceptionReturn(given) {
		r.returns = excReturn(given)
	}
	// So is its own xPSR, in which the Thumb bit reads as zero.
	r.labelled.Forget(xpsr)
	for _, flags := range slices.Backward(r.All("xpsr")) {
		if flags&thumbBit != 0 || faultNumbered(flags) == "" {
			r.labelled.Put(xpsr, flags)
		}
	}
	// NuttX calls r7 the frame pointer, and others call r11 so.
	if fp, ok := r.First("fp"); ok && len(r.All("r11")) > 0 && len(r.All("r7")) == 0 {
		r.labelled.Put(r7, fp)
	}
	if address, ok := r.labelled.Get(pc); ok {
		r.labelled.Put(pc, address&^1)
	}
	r.labelled.Forget(sp)

	r.pointers = r.All("sp")
	mayUseEither := r.returns == 0 || r.returns.crossesSecurity()
	if mayUseEither || r.returns.has(onProcessStack) {
		r.pointers = append(r.pointers, r.All("psp")...)
	}
	if mayUseEither || !r.returns.has(onProcessStack) {
		r.pointers = append(r.pointers, r.All("msp")...)
	}
}

func (r *reading) word(address uint64) (uint64, bool) {
	i, found := slices.BinarySearchFunc(r.Memory, address, func(s cpu.Stretch, address uint64) int { return cmp.Compare(s.Address, address) })
	if !found {
		i--
	}
	if i < 0 || len(r.Memory[i].From(address)) < 4 {
		return 0, false
	}
	return uint64(binary.LittleEndian.Uint32(r.Memory[i].From(address))), true
}

// compare counts the words at an address that are the printed registers, and those that are not.
func (r *reading) compare(basic uint64) (same, different int) {
	for i, register := range stacked {
		printed, isPrinted := r.labelled.Get(register)
		switch word, ok := r.word(basic + 4*uint64(i)); {
		case !ok || !isPrinted:
		case word == printed:
			same++
		default:
			different++
		}
	}
	return same, different
}

// frames returns where memory holds the registers in the order that the CPU pushes them. One word may be garbled.
func (r *reading) frames() (found []uint64) {
	const sure = 6
	printedPC, hasPC := r.labelled.Get(pc)
	for _, stretch := range r.Memory {
		for slot := stretch.Address; slot < stretch.End() && len(found) < mostContexts; slot += 4 {
			basic := slot - pcInFrame
			address, _ := r.word(slot)
			flags, hasFlags := r.word(slot + 4)
			same, different := r.compare(basic)
			isAlike := hasPC && address == printedPC && different == 0 && (same > 2 || flags&thumbBit != 0)
			isOnlyOne := !hasPC && different == 0 && flags&thumbBit != 0 && address%2 == 0 && (same > 3 || slices.Contains(r.pointers, basic))
			if hasFlags && (isAlike || isOnlyOne || same >= sure && different <= 1) {
				found = append(found, basic)
			}
		}
	}
	return found
}

// floats lists whether the frame may hold the FPU's registers.
func (r *reading) floats() []bool {
	if r.returns == 0 && r.hasFPU {
		return []bool{false, true}
	}
	return []bool{r.returns != 0 && !r.returns.has(withoutFloats)}
}

func (r *reading) isPointedAt(basic uint64) bool {
	flags, _ := r.word(basic + pcInFrame + 4)
	return slices.ContainsFunc(r.pointers, func(pointer uint64) bool {
		return pointer+r.returns.belowBasic() == basic || pointer == above(basic, flags, false) || pointer == above(basic, flags, true)
	})
}

// addFrame adds the readings of a frame in memory. Where that and the labels differ, either may be right.
func (r *reading) addFrame(basic uint64) {
	fromMemory, fromLabels := r.labelled, r.labelled
	unstack(&fromMemory, basic, r.word)
	for _, register := range stacked {
		if value, ok := fromLabels.Get(register); !ok {
			if value, ok = fromMemory.Get(register); ok {
				fromLabels.Put(register, value)
			}
		} else if _, ok := fromMemory.Get(register); !ok {
			fromMemory.Put(register, value)
		}
	}
	for _, hasFloats := range r.floats() {
		for _, registers := range []cpu.Registers{fromLabels, fromMemory} {
			r.add(registers, above(basic, registers.Value(xpsr), hasFloats))
		}
	}
}

// addPointers adds the readings in which the frame itself was not printed.
func (r *reading) addPointers(sawCopy bool) {
	flags, hasFlags := r.labelled.Get(xpsr)
	pads := []uint64{padding(flags)}
	if !hasFlags {
		pads = []uint64{0, 4}
	}
	for _, pointer := range r.pointers {
		basic := pointer + r.returns.belowBasic()
		same, different := r.compare(basic)
		for _, hasFloats := range r.floats() {
			for _, pad := range pads {
				// It is the frame's address if some of that is there, or the words start just above it.
				top := above(basic, 0, hasFloats) + pad
				startsThere := func(s cpu.Stretch) bool {
					return s.Address == top || s.Address == top-pad || s.Address == basic+basicSize
				}
				if different <= 1 && (same > different || slices.ContainsFunc(r.Memory, startsThere)) {
					r.add(r.labelled, top)
				}
			}
		}
		r.add(r.labelled, pointer)
	}
	// CmBacktrace starts just above the frame. It leaves the padding in and, in older releases, the FPU's last word.
	if len(r.Memory) > 0 && len(r.pointers) == 0 && !sawCopy && !r.startsWithFrame() {
		start := r.Memory[0].Address
		for _, pad := range pads {
			if r.add(r.labelled, (start+7)&^7+pad); r.returns != 0 && !r.returns.has(withoutFloats) {
				r.add(r.labelled, start+floatsSize+pad)
			}
		}
		r.add(r.labelled, start)
	}
	if len(r.found) == 0 {
		r.found = append(r.found, r.labelled)
	}
}

// startsWithFrame knows memory that was cut off inside the frame.
func (r *reading) startsWithFrame() bool {
	same, different := r.compare(r.Memory[0].Address)
	return same > 0 && different == 0
}

func (r *reading) add(registers cpu.Registers, stack uint64) {
	registers.Put(sp, stack)
	if len(r.found) < mostContexts && !slices.Contains(r.found, registers) {
		r.found = append(r.found, registers)
	}
}
