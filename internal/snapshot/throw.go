package snapshot

import "github.com/backtrail/backtrail/internal/cpu"

// Throw is a process's own record of the moment when a C++ exception or a Rust panic was raised.
type Throw struct {
	// Age counts the records that were made from this one on.
	Age uint64
	// Registers are those on entry to the runtime's function, and Stack is the top of the thread's stack then.
	Registers   cpu.Registers
	Stack       Memory
	OnMainStack bool
	// Object is the address of the exception, or of the panic's payload.
	Object uint64

	// Vtable is that of a panic's payload. Payload is its first bytes, and Message its text if it is a string.
	Vtable           uint64
	Payload, Message string
}

// IsPanic reports whether it is Rust's.
func (t *Throw) IsPanic() bool { return t.Vtable != 0 }

// At returns the process as it was at a throw: one thread, its stack, and the memory that cannot have changed since.
func (s *Snapshot) At(t *Throw) *Snapshot {
	then := *s
	then.Threads = []*Thread{{ID: s.Threads[0].ID, Name: s.Threads[0].Name, Registers: t.Registers}}
	then.Memory, then.Fault = pastMemory{t.Stack, s}, nil
	return &then
}

type pastMemory struct {
	stack Memory
	now   *Snapshot
}

// View implements Memory.
func (m pastMemory) View(address uint64) []byte {
	if data := m.stack.View(address); len(data) > 0 {
		return data
	}
	region := m.now.RegionAt(address)
	if region == nil || region.Writable {
		return nil
	}
	data := m.now.Memory.View(address)
	return data[:min(uint64(len(data)), region.End-address)]
}
