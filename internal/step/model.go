// Package step follows one call of a function an instruction at a time, from the
// caller's line until it is back, and tells what each instruction did.
//
// A moment is the thread as it stands before an instruction. The recorder takes moments down while the
// program runs, and a narrator then makes a step of each pair. A call is either followed, with moments
// of its own, or stepped over.
//
// A site is a call instruction that may lead to the function, and its lead-in is the instructions of its line up to it.
// An attempt is the moments of a thread from a lead-in on. The first attempt that reaches the function becomes the Walk.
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
	Summary
	Steps []Step `json:"steps"`

	arch  *cpu.Arch
	names *names.Shortener
	// first is the moment before the first step.
	first   *moment
	sources map[string]*source.File
	// fullest is the step after which the stack is best seen.
	fullest int
}

// Summary is all of a walk but its steps.
type Summary struct {
	Version  int    `json:"version"`
	Arch     string `json:"arch,omitempty"`
	Function string `json:"function"`
	Name     string `json:"name"`
	// Arguments are as they were once the prologue had run.
	Arguments []report.Value `json:"args,omitempty"`
	Caller    string         `json:"caller,omitempty"`
	End       End            `json:"end"`
	// Start is the state before the first step.
	Start    *State   `json:"start,omitempty"`
	Calls    []Call   `json:"calls,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Call is one that was followed.
type Call struct {
	Function  string         `json:"function"`
	Name      string         `json:"name"`
	Arguments []report.Value `json:"args,omitempty"`
	Result    string         `json:"result,omitempty"`
	// Unwound means that an exception left it.
	Unwound bool `json:"unwound,omitempty"`
	// Depth is 1 for the call that was asked for.
	Depth int `json:"depth"`
	// First is the index of its first step, and Last that of the step that ends it, if one does.
	First int  `json:"first_step"`
	Last  *int `json:"last_step,omitempty"`

	of *call
}

// Step is one instruction, and the state after it.
type Step struct {
	PC          report.Address `json:"pc"`
	Instruction string         `json:"instruction"`
	Function    string         `json:"function,omitempty"`
	Name        string         `json:"name,omitempty"`
	File        string         `json:"file,omitempty"`
	Line        int            `json:"line,omitempty"`
	// Depth counts the followed calls that are open as the instruction begins.
	Depth       int    `json:"depth"`
	Explanation string `json:"explanation"`
	// Stored is the variable, or the part of one, that it wrote.
	Stored *report.Value `json:"stored,omitempty"`
	// Result is that of a call that ends in this step.
	Result string `json:"result,omitempty"`
	// Changed names the registers that it changed, other than the pc.
	Changed []string `json:"changed"`
	// State is filled in only while the step is written, since the moments share what it repeats.
	State

	before, after *moment
	// written holds the addresses of the slots that it wrote.
	written []report.Address
}

// State is the registers, and the frames of the caller and of the open calls.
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
	// Callee and Depth tell the frames apart where a function calls itself.
	Callee bool `json:"callee,omitempty"`
	Depth  int  `json:"depth"`
}
