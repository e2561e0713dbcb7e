// Package report is the account of a process that backtrail gives: plain data, with a text,
// a JSON and an HTML form.
//
// The forms need nothing but the data. A [Report] that encoding/json has read back from its
// JSON is written just as the first one was. What is not known is zero, and is left out of JSON.
package report

// Version is that of the JSON forms. They only ever gain fields.
const Version = 1

// Report is everything that is known of a process.
type Report struct {
	Version int `json:"version"`
	// Arch is the CPU, by Go's name for it.
	Arch string `json:"arch"`
	// Process is its ID, and Program the path of its executable.
	Process int     `json:"process,omitempty"`
	Program string  `json:"program,omitempty"`
	Context Context `json:"context"`
	// Crash is nil if nothing crashed.
	Crash *Crash `json:"crash,omitempty"`
	// Deadlocks holds the IDs of each cycle's threads. Each waits for the next, and the last for the first.
	Deadlocks [][]int `json:"deadlocks,omitempty"`
	// Stalled means that every thread waits, with no time limit, for another to wake it.
	Stalled bool `json:"stalled,omitempty"`
	// Threads has the crashed thread first.
	Threads []Thread `json:"threads"`
	Modules []Module `json:"modules"`
	// Warnings are sentences that say what is missing or doubtful, and what to do about it.
	Warnings []string `json:"warnings"`
	// Values are those of the expressions that were asked for. Focus is set if a thread or a frame was chosen for them, and for the locals.
	Values []Printed `json:"values,omitempty"`
	Focus  *Focus    `json:"focus,omitempty"`
	// Regions is the memory map, from high addresses to low. It comes with the anatomy and the page.
	Regions []Region `json:"regions,omitempty"`

	// Windows is set if the process ran there.
	Windows bool `json:"windows,omitempty"`
	// PointerSize is in bytes.
	PointerSize int `json:"pointer_size,omitempty"`
	// RegisterOrder names the registers as they are best shown: the pc, the stack pointer, then the rest.
	RegisterOrder []string `json:"register_order,omitempty"`
	// ShowLocals and ShowAnatomy say that the text form is to show those. A report made for the page holds them either way.
	ShowLocals  bool `json:"show_locals,omitempty"`
	ShowAnatomy bool `json:"show_anatomy,omitempty"`
}

// Thread is one thread's stack.
type Thread struct {
	ID   int    `json:"id"`
	Name string `json:"name,omitempty"`
	// State is [StateRunning] or [StateWaiting]. WaitsFor is nil unless it is known what for.
	State    string `json:"state,omitempty"`
	WaitsFor *Wait  `json:"waits_for,omitempty"`
	// CPUPercent is how much of one CPU a live thread that is running has just had.
	CPUPercent int       `json:"cpu_percent,omitempty"`
	Registers  Registers `json:"registers"`
	// End is why the walk stopped: a constant such as [EndComplete].
	End string `json:"end"`
	// Frames are innermost first. An inlined call is a frame of its own.
	Frames []Frame `json:"frames"`
}

// Registers maps a register's name to its value.
type Registers map[string]Address

// Module is a loaded program or library.
type Module struct {
	Path string  `json:"path"`
	Base Address `json:"base"`
	// ID is its build ID, in hexadecimal.
	ID string `json:"id,omitempty"`
	// Version is the file version of a Windows module.
	Version string `json:"version,omitempty"`
	// Symbols is where its names come from: a constant such as [SymbolsDWARF]. Only a module with a frame has it.
	Symbols string `json:"symbols,omitempty"`
	// Main marks the program itself.
	Main bool `json:"main,omitempty"`
	// Warning is the one of the report's Warnings that says why a library's frames lack names or lines.
	Warning string `json:"warning,omitempty"`
}

// Region is a row of the memory map.
type Region struct {
	Start Address `json:"start"`
	End   Address `json:"end"`
	// Kind is a constant such as [RegionHeap].
	Kind string `json:"kind"`
	// Permissions are as in "rw-".
	Permissions string `json:"permissions,omitempty"`
	Path        string `json:"path,omitempty"`
	// Thread is the ID of the thread whose stack it is.
	Thread int `json:"thread,omitempty"`
}
