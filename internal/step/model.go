// Package step follows one call of a function an instruction at a time, from the
// caller's line until it is back, and tells what each instruction did.
package step

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/report"
)

// Version is that of the JSON form.
const Version = 1

// End is why there are no more steps.
type End string

// The ends.
const (
	Returned    End = "returned"
	Limit       End = "limit"
	Crashed     End = "crashed"
	Exited      End = "exited"
	NeverCalled End = "never-called"
)

// Walk is a call, step by step.
type Walk struct {
	Version  int    `json:"version"`
	Arch     string `json:"arch,omitempty"`
	Function string `json:"function"`
	// Arguments are as they were once the prologue had run.
	Arguments []report.Value `json:"args,omitempty"`
	Caller    string         `json:"caller,omitempty"`
	End       End            `json:"end"`
	// Start is the state before the first step.
	Start    *State   `json:"start,omitempty"`
	Steps    []Step   `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`

	arch    *cpu.Arch
	names   names.Shortener
	sources map[string]*source.File
	// listing holds the instructions that were run, and their neighbours.
	listing map[uint64]listed
	// fullest is the step after which the function's frame is best seen.
	fullest int
}

// Step is one instruction, and the state after it.
type Step struct {
	PC          report.Address `json:"pc"`
	Instruction string         `json:"instruction"`
	Function    string         `json:"function,omitempty"`
	File        string         `json:"file,omitempty"`
	Line        int            `json:"line,omitempty"`
	Explanation string         `json:"explanation"`
	// Changed names the registers that it changed, other than the pc.
	Changed []string `json:"changed"`
	State
}

// State is the registers, and the frames of the function and its caller.
type State struct {
	Registers report.Registers `json:"registers"`
	// Slots go from high addresses to low.
	Slots []Slot `json:"slots"`
}

// Slot is a stretch of the stack.
type Slot struct {
	report.Slot
	// Function owns the frame.
	Function string `json:"function,omitempty"`
	// Offset counts from the frame pointer if the running function has one, and else from the stack pointer.
	Offset string `json:"offset"`
	// Changed means that the step wrote it.
	Changed bool `json:"changed"`
	// Callee tells the frames apart where a function calls itself.
	Callee bool `json:"callee,omitempty"`
}

func (s *Slot) holds(address uint64) bool { return address-uint64(s.Address) < s.Size }

// slotAt returns the slot that holds an address, or nil.
func (s *State) slotAt(address uint64) *Slot {
	for i := range s.Slots {
		if s.Slots[i].holds(address) {
			return &s.Slots[i]
		}
	}
	return nil
}

// listed is a line of disassembly.
type listed struct {
	Address  report.Address `json:"address"`
	Text     string         `json:"text"`
	Function string         `json:"function"`
	Line     int            `json:"line,omitempty"`
}
