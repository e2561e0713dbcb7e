package step

import (
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/report"
)

// moment is a stopped thread, and the instruction that it is about to run.
type moment struct {
	*instruction
	process   int
	registers cpu.Registers
	// vectors holds the low half of each vector register.
	vectors [16]uint64
	held    holdings
	// call is the innermost open one, and skipped the one that the instruction makes, if that is stepped over.
	call, skipped *call
	// frames go from the caller's inwards. base is the register that offsets count from.
	frames []*frame
	base   cpu.Register

	accesses []access
	// operand is the memory that the instruction names, if its address is known.
	operand *operand
}

// frame is the slots of one call. Moments share it for as long as it stays the same.
type frame struct {
	call     *call
	function string
	slots    []report.Slot
}

// access is a use of memory at a known address.
type access struct {
	address uint64
	write   bool
}

// view is the way into the thread while it is stopped.
type view struct {
	*Recorder
	*snapshot.Snapshot
	inspector *anatomy.Process
	stack     unwind.Stack
	reader    *anatomy.Stack
	// top is the running function's frame.
	top *value.Frame
	// shown holds the indexes of the frames of the open calls, innermost first, and of their caller.
	shown []int
}

func (r *Recorder) newView(s *snapshot.Snapshot, depth int) *view {
	v := &view{Recorder: r, Snapshot: s, inspector: anatomy.New(s), stack: recovery.NewWalker(s).Walk(s.Threads[0])}
	v.inspector.Stepping, v.inspector.Shorten = true, r.names.Function
	v.reader = v.inspector.Stack(&v.stack)
	v.top = v.reader.Values.Frame(0, debuginfo.WholeFrame)
	for i := 0; i < len(v.stack.Frames) && len(v.shown) <= depth; i++ {
		if v.stack.Frames[i].FoundBy != unwind.TailCall {
			v.shown = append(v.shown, i)
		}
	}
	return v
}

func (v *view) registers() *cpu.Registers { return &v.Threads[0].Registers }

// observe takes down a moment in a call, and what the instruction of the previous one, if any, has left behind.
func (v *view) observe(c *call, previous *moment) *moment {
	m := &moment{instruction: v.instruction(), process: v.Process, registers: *v.registers(), call: c}
	for i := range m.vectors {
		m.vectors[i] = v.Arch.Order.Uint(v.vector(i))
	}
	v.readFrames(m, previous)
	if previous != nil {
		v.settleOperand(previous)
		m.held = v.carryOver(previous, m)
	}
	m.held = append(v.variablesInRegisters(), m.held...)
	for _, use := range m.uses {
		if address, known := use.Address(v.Arch, &m.registers); known {
			m.accesses = append(m.accesses, access{address, use.Write})
		}
	}
	m.operand = v.readOperand(m)
	return m
}

// vector returns the low half of a vector register, or nothing.
func (v *view) vector(number int) []byte {
	whole := v.Threads[0].Vector[v.Arch.Vectors.First+cpu.Register(number)]
	return whole[:len(whole)/2]
}

func (v *view) readFrames(m, previous *moment) {
	m.base = v.Arch.SP
	c := m.call
	for _, index := range v.shown {
		layout := v.reader.Layout(index)
		if index == 0 && layout.FramePointer != "" {
			m.base = cpu.Register(slices.Index(v.Arch.RegisterNames, layout.FramePointer))
		}
		m.frames = append(m.frames, previous.share(&frame{c, v.stack.Frames[index].Function(), layout.Slots}))
		c = c.caller
	}
	slices.Reverse(m.frames)
}

// share returns the moment's frame that equals another, or else that other. The moment may be nil.
func (m *moment) share(f *frame) *frame {
	if m == nil {
		return f
	}
	for _, earlier := range m.frames {
		if earlier.call == f.call && earlier.function == f.function && slices.Equal(earlier.slots, f.slots) {
			return earlier
		}
	}
	return f
}

func (m *moment) sp() uint64 { return m.registers.Value(m.arch.SP) }

// innermost returns the running function's frame.
func (m *moment) innermost() *frame { return m.frames[len(m.frames)-1] }

func holds(slot *report.Slot, address uint64) bool { return address-uint64(slot.Address) < slot.Size }

// slotAt returns the frame's slot that holds an address, or nil.
func (f *frame) slotAt(address uint64) *report.Slot {
	for i := range f.slots {
		if holds(&f.slots[i], address) {
			return &f.slots[i]
		}
	}
	return nil
}

// slotAt returns any frame's slot that holds an address, or nil.
func (m *moment) slotAt(address uint64) *report.Slot {
	for _, f := range slices.Backward(m.frames) {
		if slot := f.slotAt(address); slot != nil {
			return slot
		}
	}
	return nil
}

func (m *moment) offsetOf(slot *report.Slot) string {
	return fmt.Sprintf("%s%+d", m.arch.RegisterNames[m.base], int64(uint64(slot.Address)-m.registers.Value(m.base)))
}

// used returns the address of the first memory that the instruction writes, or reads.
func (m *moment) used(write bool) (uint64, bool) {
	i := slices.IndexFunc(m.accesses, func(a access) bool { return a.write == write })
	if i < 0 {
		return 0, false
	}
	return m.accesses[i].address, true
}

// sets reports whether the step to the next moment gives a register a value, even the one that it had.
func (m *moment) sets(register cpu.Register, next *moment) bool {
	return m.registers.Value(register) != next.registers.Value(register) || m.assigns(register)
}
