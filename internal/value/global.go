package value

import (
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Global returns the value, in this stack's thread, of a variable that a module declares outside its functions.
func (s *Stack) Global(m *module.Module, declared *debuginfo.Declared) Value {
	f := s.newFrame(0, &unwind.Frame{Module: m}, &debuginfo.Scope{Unit: declared.Unit}, debuginfo.Locals)
	return f.Variable(&debuginfo.Variable{Type: declared.Type, Location: declared.Location})
}

// Thread returns the one whose stack it is.
func (s *Stack) Thread() *snapshot.Thread { return s.thread }

// Snapshot returns the one that the values are read from.
func (p *Process) Snapshot() *snapshot.Snapshot { return p.snap }

// ClearOfEnvironment reports whether none of a stretch of memory holds the environment.
func (p *Process) ClearOfEnvironment(address uint64, size int) bool {
	return p.Environment.before(address, size) == size
}
