package firmware

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed/emulator"
)

// The numbers of a Cortex-M's registers, and of RISC-V's.
const (
	sp, lr, pc       = 13, 14, 15
	rvRA, rvSP, rvPC = 1, 2, 32
)

// moment is a board before one instruction.
type moment struct {
	registers []uint32
	flags     uint32
	// stack starts at the stack pointer. In a handler that interrupted a task, the task's is at psp.
	stack, taskStack []uint32
	psp              uint32
	inTask           bool
	// truth is the pc, and then where each call or interrupt in progress will go on.
	truth []uint64
}

// call is one in progress, or an exception whose frame is at sp.
type call struct {
	returns, sp uint32
	exception   bool
}

// stepper keeps the true stack by watching what each instruction does to the registers. It reads no table.
type stepper struct {
	board
	machine    *emulator.Program
	sp, lr, pc int
	vectors    []uint32
	calls      []call
	now        moment
	// taskTop is zero until the task starts.
	taskTop uint32
	// depths counts the moments by how many exceptions are being handled.
	depths [4]int
}

func words(data []byte) []uint32 {
	values := make([]uint32, len(data)/4)
	_, _ = binary.Decode(data, binary.LittleEndian, values)
	return values
}

func (s *stepper) read(from, to uint32) []uint32 {
	return words(s.machine.ReadMachine(uint64(from), uint64(to-from)))
}

// stepThrough returns the moments of a run whose pc and nearest callers are new, until a word in memory is set.
func (b board) stepThrough(t *testing.T, image string, finished uint64) (moments []moment, depths [4]int) {
	s := &stepper{board: b, machine: emulator.StartMachine(t, b.qemu(t, image)...), sp: sp, lr: lr, pc: pc}
	if s.vectors = s.read(uint32(b.flash), uint32(b.flash)+64); b == rv32 {
		s.sp, s.lr, s.pc = rvSP, rvRA, rvPC
	}
	s.readRegisters()
	seen := map[[3]uint64]bool{}
	for steps := 0; steps%16 != 0 || s.read(uint32(finished), uint32(finished)+4)[0] == 0; steps++ {
		if steps > 12_000 {
			t.Fatalf("the firmware has not finished, and is at %#x", s.now.registers[s.pc])
		}
		// A pending interrupt is let in at one step, and held back at the rest.
		if request := [37]string{"Qqemu.sstep=5", "Qqemu.sstep=7"}[steps%37]; request != "" {
			s.machine.Ask(request)
		}
		s.step()
		truth, depth := []uint64{uint64(s.now.registers[s.pc])}, 0
		for _, c := range slices.Backward(s.calls) {
			if truth = append(truth, uint64(c.returns)); c.exception {
				depth++
			}
		}
		var place [3]uint64
		if copy(place[:], truth); !seen[place] && len(truth) > 1 {
			seen[place] = true
			s.depths[depth]++
			moments = append(moments, s.capture(truth))
		}
	}
	return moments, s.depths
}

func (s *stepper) capture(truth []uint64) moment {
	m, top := s.now, uint32(s.stackTop())
	if m.truth, m.inTask = truth, s.taskTop != 0 && m.flags&0x1ff == 0; m.inTask {
		top = s.taskTop
	} else if s.taskTop != 0 {
		m.taskStack = s.read(m.psp, s.taskTop)
	}
	m.stack = s.read(m.registers[s.sp], top)
	return m
}

func (s *stepper) readRegisters() {
	all := words(s.machine.Registers())
	if s.now.registers = all[:s.pc+1]; s.board != rv32 {
		s.now.flags = all[len(all)-1]
	}
}

func (s *stepper) step() {
	const largestFrame, bxLR = 0x400, 0x4770
	before := s.now
	s.machine.Resume("s")
	s.readRegisters()
	from, at, stack, link := before.registers[s.pc], s.now.registers[s.pc], s.now.registers[s.sp], s.now.registers[s.lr]&^1
	exception, top := s.now.flags&0x1ff, len(s.calls)-1
	switch {
	case exception != 0 && at == s.vectors[exception]&^1 && at != from:
		s.enter(before)
	case exception != before.flags&0x1ff:
		for !s.calls[top].exception {
			top--
		}
		s.calls = s.calls[:top]
	case s.board != rv32 && before.registers[sp]-stack > largestFrame && stack < before.registers[sp]:
		s.calls, s.taskTop = nil, stack
	case top >= 0 && !s.calls[top].exception && s.calls[top].returns == at && s.calls[top].sp <= stack:
		s.calls = s.calls[:top]
	case link > from && link <= from+4 && (at <= from || at > link):
		s.calls = append(s.calls, call{link, stack, false})
	case s.board == m0 && top >= 0 && at == link && uint16(s.read(from, from+4)[0]) == bxLR:
		s.calls = s.calls[:top] // The helper of a switch returns to the case.
	}
}

// enter notes an exception. One that follows another at once takes over its frame.
func (s *stepper) enter(before moment) {
	frame, how := s.now.registers[sp], s.now.registers[lr]
	if how&4 != 0 {
		if before.flags&0x1ff == 0 {
			s.now.psp = (before.registers[sp] - frameSize(how)) &^ 7
		}
		frame = s.now.psp
	}
	if i := slices.IndexFunc(s.calls, func(c call) bool { return c.exception && c.sp == frame }); i >= 0 {
		s.calls = s.calls[:i]
	}
	s.calls = append(s.calls, call{s.read(frame+24, frame+28)[0], frame, true})
}

func frameSize(excReturn uint32) uint32 {
	if excReturn&0x10 == 0 {
		return 104
	}
	return 32
}
