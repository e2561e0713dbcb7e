//go:build linux

// Package throws has a process record where each C++ exception and Rust panic begins, and reads that back.
//
// The first instructions of the functions that throw become a jump to a stub, a page of code that is
// written here for the process's CPU. It copies the registers and the stack into the ring, which is
// memory that the process has been given for that. Nothing stops, and nothing depends on the
// tracer, so the process runs on if that is killed. Only a record that proves fatal is ever unwound.
//
// A record has a key: an exception's address. A new exception at the same address replaces it, so no
// record is stale. Any other takes the oldest of the even slots or, if its site (the place in the code and
// in the stack) has taken many, of the odd ones. So a site that throws often pushes no rare throw out.
package throws

import "github.com/backtrail/backtrail/internal/cpu"

// The ring's parts, as offsets in it.
const (
	// The keys are a word for each slot.
	keysOffset = 256
	// The stacks are a table of the threads' own. A stub copies only what it knows to be mapped.
	stacksOffset = 8 << 10
	mostStacks   = 4096
	// The sites are a hash table of how many slots each has taken. A site counts as rare until it has taken rareLimit.
	sitesOffset = 192 << 10
	sitesSize   = 64 << 10
	siteBits    = 4
	rareLimit   = 16
	slotsOffset = 256 << 10
	slotCount   = 512
	slotBits    = 16
	slotSize    = 1 << slotBits
	ringSize    = slotsOffset + slotCount*slotSize
)

// field is the index of a word in one of the structures below.
type field int

// The words that the ring starts with.
const (
	// The main thread's stack lies between these.
	mainLow field = iota
	mainHigh
	stackCount
	// These count how often an even and an odd slot was taken. lastSerial numbers the records.
	evenTaken
	oddTaken
	lastSerial
	// asking is set from when the loader's stub signals the tracer until that answers. After a signal that none answered, it sends no more.
	asking
	// These are signal sets: that one signal, and the thread's own mask meanwhile.
	askedSignal field = 8
	ownMask     field = 12
)

// The words of an entry in the table of stacks.
const (
	// stackOwner is the thread's pointer. It keeps a later thread from trusting an entry that no tracer has renewed.
	stackOwner field = iota
	stackLow
	stackHigh
	stackThread
	stackWords
)

// The words that a slot starts with.
const (
	// writers is zero if the record is whole.
	writers field = iota
	serial
	// hooked is the function, as a pointer, and savedAt is where its stub pushed the registers.
	hooked
	savedAt
	copyEnd
	// object is an exception, or a panic's payload.
	object
	// The rest is a panic's. vtable is zero for an exception.
	vtable
	payloadEnd
	textStart
	// claimedLength becomes textLength once the text is copied.
	claimedLength
	textLength
)

// The copies in a slot. Each is of whole units, so what was asked for may start a little way in.
const (
	payloadOffset = 128
	mostPayload   = 64
	textOffset    = 256
	mostText      = 2048
	stackOffset   = textOffset + mostText + 2*cpu.CopyUnit
	mostStack     = slotSize - stackOffset - 2*cpu.CopyUnit
)

// A stub's page starts with a mark, and the addresses of the ring and of its function. So a process
// tells by itself how it is hooked, also after a fork.
const (
	pageSize   = 4096
	mark       = "backtrail throws"
	codeOffset = 32
)
