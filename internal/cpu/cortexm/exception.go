package cortexm

import (
	"bytes"
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

// excReturn is what an exception leaves in lr. Before ARMv8-M the bits for security are all ones.
type excReturn uint64

const (
	toSecure       excReturn = 1 << 0
	onProcessStack excReturn = 1 << 2
	fromThread     excReturn = 1 << 3
	withoutFloats  excReturn = 1 << 4
	usualStacking  excReturn = 1 << 5
	onSecureStack  excReturn = 1 << 6
)

// The sizes of a frame's parts, from its lowest address up.
const (
	// calleeSavedSize holds a signature, a reserved word, and r4 to r11, which a non-secure handler must not see.
	calleeSavedSize = 10 * 4
	basicSize       = 8 * 4
	// floatsSize holds s0 to s15, FPSCR and a reserved word.
	floatsSize = 18 * 4
)

// stacked lists the words of a basic frame.
var stacked = [...]cpu.Register{0, 1, 2, 3, r12, lr, pc, xpsr}

const pcInFrame = 6 * 4

func isExceptionReturn(stored uint64) bool {
	const prefix, reserved = 0xffffff80, 1 << 1
	e := excReturn(stored)
	return stored&^0x7f == prefix && e&reserved == 0 && (e.has(fromThread) || !e.has(onProcessStack) || e.crossesSecurity())
}

func (e excReturn) has(bit excReturn) bool { return e&bit != 0 }

func (e excReturn) crossesSecurity() bool { return e.has(toSecure) != e.has(onSecureStack) }

// belowBasic is the size of what lies under the basic frame.
func (e excReturn) belowBasic() uint64 {
	if e.has(onSecureStack) && (!e.has(toSecure) || !e.has(usualStacking)) {
		return calleeSavedSize
	}
	return 0
}

// above returns the stack pointer before an exception, given where its basic frame is and the xPSR in that.
func above(basic, flags uint64, hasFloats bool) uint64 {
	top := basic + basicSize + padding(flags)
	if hasFloats {
		top += floatsSize
	}
	return top
}

// padding is the word that the CPU skips to align a frame to 8 bytes.
func padding(flags uint64) uint64 {
	if flags&paddedBit != 0 {
		return 4
	}
	return 0
}

type memory = func(address uint64) (uint64, bool)

// unstack puts the words of a basic frame in their registers, and reports whether it had the pc and xPSR.
// Any other that is missing becomes unknown.
func unstack(registers *cpu.Registers, basic uint64, word memory) bool {
	for i, register := range stacked {
		if value, ok := word(basic + 4*uint64(i)); ok {
			registers.Put(register, value)
		} else {
			registers.Forget(register)
		}
	}
	_, hasPC := registers.Get(pc)
	_, hasFlags := registers.Get(xpsr)
	return hasPC && hasFlags
}

func interrupted(stored uint64, handler, banked *cpu.Registers, word memory) (cpu.Registers, uint64, cpu.FrameError) {
	e, registers := excReturn(stored), *handler
	frame, known := handler.Get(sp)
	if e.has(onProcessStack) {
		frame, known = banked.Get(psp)
	}
	if !known || e.crossesSecurity() {
		return registers, 0, cpu.FrameMissing
	}
	basic := frame + e.belowBasic()
	if !unstack(&registers, basic, word) {
		return registers, 0, cpu.FrameMissing
	}
	flags := registers.Value(xpsr)
	if registers.Value(pc)%2 != 0 || e.has(fromThread) != (flags&exceptionNumber == 0) {
		return registers, 0, cpu.FrameDamaged
	}
	for i := uint64(0); i < 8 && basic != frame; i++ {
		register := r4 + cpu.Register(i)
		registers.Forget(register)
		if value, ok := word(basic - 4*(8-i)); ok {
			registers.Put(register, value)
		}
	}
	registers.Put(sp, above(basic, flags, !e.has(withoutFloats)))
	return registers, basic + pcInFrame, 0
}

// findProcessStack looks for the frame of a task's fault. A handler that only waits still has the task's r0 to r3 and r12.
func findProcessStack(handler *cpu.Registers, memory []cpu.Stretch) {
	const unchanged = 5
	var wanted []byte
	for _, register := range stacked[:unchanged] {
		wanted = binary.LittleEndian.AppendUint32(wanted, uint32(handler.Value(register)))
	}
	var found []uint64
	for _, stretch := range memory {
		for at := (stretch.Address + 3) &^ 3; at+basicSize <= stretch.End(); at += 4 {
			frame := stretch.From(at)
			if flags := binary.LittleEndian.Uint32(frame[pcInFrame+4:]); flags&exceptionNumber == 0 && flags&thumbBit != 0 && bytes.HasPrefix(frame, wanted) {
				found = append(found, at)
			}
		}
	}
	// A task that has not yet run has a frame too, with one value in most of them.
	if len(found) == 1 && !bytes.Equal(wanted[4:len(wanted)-4], wanted[8:]) {
		handler.Put(psp, found[0])
	}
}
