package report

// Frame is one call in progress.
type Frame struct {
	// PC is as the machine held it: a return address is not stepped back. It is nil if only the function is known.
	PC *Address `json:"pc,omitempty"`
	SP Address  `json:"sp,omitempty"`
	// Module is the path of the program or library.
	Module string `json:"module,omitempty"`
	// Offset is the pc as an ELF virtual address or a PE RVA.
	Offset *Address `json:"offset,omitempty"`
	// Function is demangled and qualified, with parameter types where they are known.
	Function string `json:"function,omitempty"`
	// Name is Function in short: without a return type, parameters, or template arguments other than those that tell it from another.
	Name   string `json:"name,omitempty"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// SameCode has the other functions that the linker has folded into this one. Any of them may be the one that ran.
	SameCode []string `json:"same_code,omitempty"`
	// FoldedInto is set where the caller proves that Function ran, but its code is described as another's.
	// The line, the variables and the inlined calls are then that one's.
	FoldedInto string `json:"folded_into,omitempty"`
	// PastSymbol is the distance from the start of Function, if that is only the nearest name in a MAP file
	// which leaves static functions out. The frame may be in one of those.
	PastSymbol uint64 `json:"past_symbol,omitempty"`
	// Object is the object file, where a MAP file gives it.
	Object string `json:"object,omitempty"`
	// Inlined means inlined into the next frame.
	Inlined bool `json:"inlined,omitempty"`
	// FoundBy is a constant such as [FoundByCFI].
	FoundBy string `json:"found_by,omitempty"`
	// LostBytes is the unexplained stack between this frame and the one before.
	LostBytes uint64 `json:"lost_bytes,omitempty"`
	Cycle     *Cycle `json:"cycle,omitempty"`
	// AfterTailCalls means that functions which left no frame, and cannot be told, may have run between this frame and the one before.
	AfterTailCalls bool `json:"after_tail_calls,omitempty"`
	// AtFault marks the frame that the crash happened in: the first, unless a handler ran on top of it.
	AtFault bool `json:"at_fault,omitempty"`
	Inside
	// LogLine is the line of a decoded log that the frame comes from, counted from 1.
	LogLine int `json:"log_line,omitempty"`
	// Unreliable marks a frame of a decoded log that its producer doubts, as Linux does with "?".
	Unreliable bool `json:"unreliable,omitempty"`
	// Library marks code that is not the program's own.
	Library bool `json:"library,omitempty"`
	// Trampoline marks the frame that returns from a signal handler.
	Trampoline bool `json:"trampoline,omitempty"`

	// Source holds the lines around Line, for the frames that the text form quotes. Excerpt is the page's longer one.
	Source  []SourceLine `json:"source,omitempty"`
	Excerpt []SourceLine `json:"excerpt,omitempty"`
	// SourceNewer says that they come from a file that was written after the build.
	SourceNewer bool `json:"source_newer,omitempty"`
}

// Cycle marks the first frame of a run that repeats, and is listed once.
type Cycle struct {
	// Frames is the length of the run.
	Frames int `json:"frames"`
	Times  int `json:"times"`
}

// SourceLine is a numbered line, with its tabs expanded.
type SourceLine = struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// Inside is what a frame holds.
type Inside struct {
	// Args and Locals are nil if they are not known, or were not asked for.
	Args   []Value `json:"args,omitzero"`
	Locals []Value `json:"locals,omitzero"`
	Layout
	// Anatomy points at Layout, in a frame whose layout was asked for. JSON does not bring it back.
	//
	// Deprecated: Use Slots and the other fields of Layout, which need no check for nil.
	Anatomy *Layout `json:"-"`
}

// Value is a variable, or a part of one.
type Value struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
	// Value has the contents of strings and structs only if those were asked for.
	Value string `json:"value"`
	// Brief is Value without them. It is empty if that is the same.
	Brief string `json:"brief,omitempty"`
	// Line is where a local is declared.
	Line int `json:"line,omitempty"`
	// Children are its members or elements. They come with the contents.
	Children []Value `json:"children,omitempty"`
}

// Layout is a frame as it lies on the stack. It is on the function that owns the frame, not on the calls inlined into it.
type Layout struct {
	// Slots go from high addresses to low.
	Slots []Slot `json:"slots,omitempty"`
	// CFA is the stack pointer before the call.
	CFA Address `json:"cfa,omitempty"`
	// FramePointer names the register that has the value FP, if the frame uses one.
	FramePointer string  `json:"frame_pointer,omitempty"`
	FP           Address `json:"fp,omitempty"`
	// Instructions are those around the pc.
	Instructions []Instruction `json:"instructions,omitempty"`
	// Stopped marks the frame where the thread faulted or stands, whose instructions the text form shows.
	Stopped bool `json:"stopped,omitempty"`
}

// Slot is a stretch of a frame.
type Slot struct {
	Address Address `json:"address"`
	Size    uint64  `json:"size"`
	// Role is a constant such as [RoleLocal].
	Role string `json:"role"`
	// Name is that of the variable or the register.
	Name  string `json:"name,omitempty"`
	Type  string `json:"type,omitempty"`
	Value string `json:"value,omitempty"`
	// PointsAt says in words what is at the address that it holds. Target is that address, if it is on this stack.
	PointsAt string  `json:"points_at,omitempty"`
	Target   Address `json:"target,omitempty"`
	Note     string  `json:"note,omitempty"`
	// Overwritten means that an overflow destroyed it.
	Overwritten bool `json:"overwritten"`
	// Overflowed marks the buffer that the overflow began in.
	Overflowed bool `json:"overflowed,omitempty"`
}

// Instruction is a line of disassembly.
type Instruction struct {
	Address Address `json:"address"`
	Text    string  `json:"text"`
	// Line is that of its source.
	Line int `json:"line,omitempty"`
	// Current marks the one that the frame is at.
	Current bool `json:"current,omitempty"`
}
