// Package report is the account of a snapshot that users read: its model, and
// its text, JSON and HTML forms.
package report

import (
	"strconv"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/internal/source"
)

// Version is that of the JSON form.
const Version = 1

// Report is everything that is shown of a process. What is not known is left out.
type Report struct {
	Version int    `json:"version"`
	Arch    string `json:"arch"`
	Process int    `json:"process,omitempty"`
	Program string `json:"program,omitempty"`
	Crash   *Crash `json:"crash,omitempty"`
	// Threads has the crashed thread first.
	Threads  []Thread `json:"threads"`
	Modules  []Module `json:"modules"`
	Warnings []string `json:"warnings"`
	// Regions is the memory map, from high addresses to low.
	Regions []Region `json:"regions,omitempty"`
	Windows bool     `json:"-"`

	arch    *cpu.Arch
	options Options
}

// Crash is why a process stopped.
type Crash struct {
	Thread  int      `json:"thread"`
	Signal  string   `json:"signal,omitempty"`
	Kind    string   `json:"kind"`
	Access  string   `json:"access,omitempty"`
	Address *Address `json:"address,omitempty"`
	Summary string   `json:"summary"`
	// Variable is the pointer that the fault went through, as the source would write it.
	Variable string `json:"variable,omitempty"`
	// Overflow is set if the kind is stack-smash.
	Overflow *explain.Overflow `json:"overflow,omitempty"`
}

// Thread is one thread's stack.
type Thread struct {
	ID        int       `json:"id"`
	Name      string    `json:"name,omitempty"`
	Registers Registers `json:"registers"`
	// End is why the walk stopped.
	End string `json:"end"`
	// Frames are innermost first. An inlined call is a frame of its own.
	Frames []Frame `json:"frames"`

	// likeness is the same for threads whose frames are at the same pcs.
	likeness string
}

// Frame is one call in progress.
type Frame struct {
	// PC is as the machine held it: a return address is not stepped back.
	PC     *Address `json:"pc,omitempty"`
	SP     Address  `json:"sp,omitempty"`
	Module string   `json:"module,omitempty"`
	// Offset is the pc as an ELF virtual address or a PE RVA.
	Offset   *Address `json:"offset,omitempty"`
	Function string   `json:"function,omitempty"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Column   int      `json:"column,omitempty"`
	// Object is the object file, where a MAP file gives it.
	Object string `json:"object,omitempty"`
	// Inlined means inlined into the next frame.
	Inlined bool   `json:"inlined,omitempty"`
	FoundBy string `json:"found_by,omitempty"`
	// LostBytes is the unexplained stack between this frame and the one before.
	LostBytes uint64 `json:"lost_bytes,omitempty"`
	Cycle     *Cycle `json:"cycle,omitempty"`
	Inside
	// LogLine is the line of a decoded log that the frame comes from, counted from 1.
	LogLine int `json:"log_line,omitempty"`
	// Trampoline marks the frame that returns from a signal handler.
	Trampoline bool `json:"-"`
	// Source holds the lines around Line, for the frames that show them.
	Source []source.Line `json:"-"`

	// own marks a frame in the program itself, not in a library.
	own bool
	// library marks code that is not the program's own.
	library bool
	// sourceNewer marks source from a file that is newer than the build.
	sourceNewer bool
}

// Cycle marks the first frame of a run that repeats, and is listed once.
type Cycle struct {
	Frames int `json:"frames"`
	Times  int `json:"times"`
}

// Module is a loaded program or library.
type Module struct {
	Path string  `json:"path"`
	Base Address `json:"base"`
	ID   string  `json:"id,omitempty"`
	// Symbols is where its names come from.
	Symbols string `json:"symbols,omitempty"`
}

// Address is a number that JSON holds as a hex string.
type Address uint64

func (a Address) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) {
	return strconv.AppendUint(append(make([]byte, 0, 18), "0x"...), uint64(a), 16), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 64)
	*a = Address(value)
	return err
}

// Registers maps a register's name to its value.
type Registers map[string]Address
