package mapped

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// PrepareHeap asks for huge pages under the next bytes that will be allocated. A job that
// fills them in a few milliseconds otherwise spends a fifth of its time on page faults.
func PrepareHeap(size int) {
	// Fresh memory is not touched by being allocated, and keeps the advice once it is free again.
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE)
	runtime.GC()
}
