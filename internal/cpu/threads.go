package cpu

// Threads is where a thread keeps its own storage on Linux. See Ulrich Drepper's "ELF Handling For Thread-Local Storage".
type Threads struct {
	// Pointer reads the thread pointer from the NT_PRSTATUS register set, or from the set
	// of type Note, which may be missing. It returns zero if they do not tell it.
	Pointer func(status, note []byte) uint64
	Note    uint32
	// Request, if not zero, is the ptrace request that gives the pointer where there is no such set.
	Request int
	// Below is set if the program's block ends at the thread pointer, where the C library's record of the thread
	// starts. Otherwise the record ends there, and the block follows after a gap of GapWords.
	Below    bool
	GapWords uint64
	// VectorWord is the word, counted from the thread pointer, that leads to each module's block. musl has its own.
	VectorWord, MuslVectorWord int64
	// Offset is added to the thread pointer, and MuslBlockOffset to each entry of musl's vector, so that a short signed offset
	// reaches more of a block. All else here counts from the thread pointer without it.
	Offset, MuslBlockOffset uint64
}

// ThreadPointer returns what a thread's register sets say of it, or zero.
func (t *Threads) ThreadPointer(status, note []byte) uint64 {
	if t.Pointer == nil {
		return 0
	}
	return t.Pointer(status, note)
}
