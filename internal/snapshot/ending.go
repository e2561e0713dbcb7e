package snapshot

// Ending is what became of a process that went wrong, but did not die of a signal that dumps core.
type Ending struct {
	Kind EndingKind
	// Number is the status that it exited with, or the signal that killed it.
	Number int
	// Panic is the one that came out of a Rust program's main, if that is why it exited.
	Panic *Throw
}

// EndingKind is zero for a death by the fault's own signal.
type EndingKind uint8

// The other kinds.
const (
	Exited EndingKind = iota + 1
	Killed
	// Hung means that the fault's handler is still running.
	Hung
)
