package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/report"
)

var heapMisused = Reason{report.KindHeapCorruption, "it misused or corrupted the heap, and the allocator noticed[: {text}]"}

// heapCorruption finds a failed check of the allocator's.
func heapCorruption(e *evidence) *Finding {
	switch {
	case e.aborted() && (isHeapComplaint(e.abortMessage()) || e.isInside("malloc_printerr", "__malloc_assert")):
		return heapMisused.found()
	case e.isMemoryFault() && e.isInMuslHeapCheck(),
		e.halted() && e.isInside("free", "__libc_free", "realloc", "__libc_realloc", "malloc", "__libc_malloc_impl", "calloc"):
		return e.statedUse().finding(heapMisused)
	}
	return nil
}

// isHeapComplaint recognizes what glibc's malloc says before it aborts.
func isHeapComplaint(message string) bool {
	return startsWithAny(message,
		"free()", "malloc()", "realloc()", "munmap_chunk()", "mremap_chunk()", "malloc_consolidate()", "tcache_",
		"double free", "corrupted", "invalid fastbin", "int_mallinfo()", "break adjusted", "Fatal glibc error: malloc")
}

// isInMuslHeapCheck reports whether the fault is in musl's check of a block that is
// being freed. That follows the block's header, so it faults as often as it halts.
func (e *evidence) isInMuslHeapCheck() bool {
	m := e.frames[0].Module
	shared := m != nil && m.IsMusl()
	return (shared || slices.Contains(e.frames[0].Names(), "get_meta")) && e.isInside("free", "__libc_free")
}
