package report

import "strings"

// Crash is why a process stopped.
type Crash struct {
	// Thread is the ID of the thread that crashed.
	Thread int `json:"thread"`
	// Signal names the signal, or on Windows the exception.
	Signal string `json:"signal,omitempty"`
	// Kind is a constant such as [KindNullDereference].
	Kind string `json:"kind"`
	// Access is a constant such as [AccessWrite], and Address is what it tried to reach.
	Access  string   `json:"access,omitempty"`
	Address *Address `json:"address,omitempty"`
	// Summary is the cause in words, as in "it wrote through a null pointer".
	Summary string `json:"summary"`
	// ThrownAt is the stack where the exception or panic began, if the program was run so as to record that.
	// ThrownEnd is why its walk stopped, as a thread's End is.
	ThrownAt  []Frame `json:"thrown_at,omitempty"`
	ThrownEnd string  `json:"thrown_end,omitempty"`
	// Message is the program's own last words: an exception's what(), a panic's message, a failed assertion.
	Message string `json:"message,omitempty"`
	// Variable is the pointer that the fault went through, as the source would write it.
	Variable string `json:"variable,omitempty"`
	// Pointer is what is known to be wrong with that pointer: a constant such as [PointerFreed].
	Pointer string `json:"pointer,omitempty"`
	// Parameters are a Windows exception's, and LastError is what GetLastError would have returned in its thread.
	Parameters []Address `json:"parameters,omitempty"`
	LastError  *uint32   `json:"last_error,omitempty"`
	// Overflow may be set if the kind is [KindStackSmash].
	Overflow *Overflow `json:"overflow,omitempty"`
}

// Overflow is a write that ran over a frame's bookkeeping.
type Overflow struct {
	// Function owns the buffer, which is named Variable and has Size bytes.
	Function string `json:"function,omitempty"`
	Variable string `json:"variable,omitempty"`
	Size     uint64 `json:"size,omitempty"`
	// Overrun is how far past the buffer's end the write seems to have run.
	Overrun uint64 `json:"overrun,omitempty"`
	// Destroyed names what was overwritten, from low addresses to high.
	Destroyed []string `json:"destroyed,omitempty"`
}

// Losses lists what was destroyed, as a phrase that may be empty.
func (o *Overflow) Losses() string {
	last := len(o.Destroyed) - 1
	if last < 1 {
		return strings.Join(o.Destroyed, "")
	}
	return strings.Join(o.Destroyed[:last], ", ") + " and " + o.Destroyed[last]
}
