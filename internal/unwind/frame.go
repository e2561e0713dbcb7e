// Package unwind steps from a frame to its caller, on any CPU.
//
// What it learns of a pc, such as its function and its frame rule, holds for every frame that stands
// there, and is kept as a [Point]. A [Link] grades a step: whether the caller's call can have led to the frame.
// A walk here trusts each step; package recovery has the one that checks them, and gets past damage.
package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
)

// Method is how a frame was found.
type Method string

// The methods.
const (
	Context      Method = "context"       // the thread's registers
	CFI          Method = "cfi"           // any unwind table
	Signal       Method = "signal"        // the context that a signal saved
	FramePointer Method = "frame-pointer" // the chain of frame pointers
	Prologue     Method = "prologue"      // the function's own instructions
	TailCall     Method = "tail-call"     // it left no frame, but call sites prove it
	Recovered    Method = "recovered"     // a verified chain past damage
	Inferred     Method = "inferred"      // its return address is gone, but call sites prove it
	Scan         Method = "scan"          // a search above a frame's least size, which nothing could verify
)

// End is why a walk stopped.
type End string

// The ends.
const (
	Complete     End = "complete"
	Damaged      End = "damaged"
	Unreadable   End = "unreadable"
	NoUnwindInfo End = "no-unwind-info"
	Limit        End = "limit"
)

// Stack is one thread's frames, innermost first. Inlined calls are not frames here.
type Stack struct {
	Thread *snapshot.Thread
	Frames []Frame
	End    End
}

// Frame is one call in progress.
type Frame struct {
	PC cpu.PC
	// Entry marks a frame of which only the function is known: PC is then its first instruction.
	Entry bool
	// SP is zero if it is unknown, as it is for a tail call.
	SP uint64
	// Module is nil if the pc is in none.
	Module  *module.Module
	FoundBy Method
	// Trampoline marks the frame that returns from a signal handler.
	Trampoline bool
	// AfterTailCalls means that tail calls between this frame and the one before may have hidden others.
	AfterTailCalls bool
	// LostBytes is the unexplained stack between this frame and the one before.
	LostBytes uint64
	// Cycle is set on the first frame of a run that repeats, and is listed once.
	Cycle Cycle
	// Damage is set if the frame's return address or saved frame pointer was overwritten.
	Damage *Damage
	// State is nil for a tail call, and in the middle of a very deep stack.
	State *State

	// Point is what the walker knows of the pc.
	Point *Point
}

// Damage is a stretch of the stack that was overwritten.
type Damage struct {
	// From Start to End it surely was. It may reach lower, and as high as Limit.
	Start, End, Limit uint64
	// Buffer is the address of the array that the write began in, which ends at Start, if that is known.
	Buffer uint64
	// Returned is set if the frame's function had already returned through it.
	Returned bool
	// Body is the frame as it was at its last call, if it has been taken down since.
	Body *Frame
	// Callee is the frame, now gone, that a frame which Returned had called last.
	Callee *Frame
}

// Cycle is a run of frames that repeats.
type Cycle struct{ Frames, Times int }

// State is what variables and anatomy need of a frame.
type State struct {
	// Registers holds the values that are known to be right in this frame.
	Registers cpu.Registers
	// CFA is the stack pointer before the call that made the frame, or zero if it is unknown.
	CFA uint64
	// ReturnSlot is where the frame keeps its return address, or zero.
	ReturnSlot uint64
	// Saved says where the frame keeps its caller's other registers.
	Saved []Slot

	// pushed is the size of the stack arguments of the call in progress, where a table gives it.
	pushed uint32
}

// Slot is where a register is saved on the stack.
type Slot struct {
	Register cpu.Register
	Address  uint64
}

// Offset returns the address to look the frame up by in its module's image.
func (f *Frame) Offset() uint64 {
	if f.Point == nil {
		return f.PC.Lookup() - f.Module.Bias
	}
	return f.PC.Lookup() + f.Point.toOwnLine - f.Module.Bias
}

// Chain returns the calls that are inlined at the frame's address, innermost first, and then the frame's own function.
func (f *Frame) Chain() []symbol.Frame {
	if f.Module == nil {
		return nil
	}
	return f.Module.Image().Symbols().Lookup(f.Offset(), nil)
}

// UnfoldedChain is the Chain of the first of some frames, in which the next one settles
// which function it is, if several share its code.
func UnfoldedChain(frames []Frame) []symbol.Frame {
	f := &frames[0]
	if f.Module == nil {
		return nil
	}
	var caller symbol.Caller
	// One frame of a run that repeats stands for calls from several places.
	if len(frames) > 1 && f.Cycle.Times == 0 {
		if next := &frames[1]; next.Module != nil && next.PC.IsReturn() && next.LostBytes == 0 && !next.AfterTailCalls {
			caller = symbol.Caller{Table: next.Module.Image().Symbols(), Return: next.PC.Address() - next.Module.Bias}
		}
	}
	return f.Module.Image().Symbols().LookupUnfolded(f.Offset(), caller)
}

// Function names the function that owns the frame, or returns nothing.
func (f *Frame) Function() string {
	chain := f.Chain()
	if len(chain) == 0 {
		return ""
	}
	return chain[len(chain)-1].Function
}
