package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// delayCollection spares a job any collection until its heap reaches a size, and
// then keeps its garbage well below what it needs.
func delayCollection(mebibytes int) {
	// Go first collects when the heap reaches this many MiB, times GOGC/100.
	const firstHeap = 4
	debug.SetGCPercent(100 * mebibytes / firstHeap)
	paceAfterCollection()
}

// paceAfterCollection allows a large heap a smaller share of garbage.
func paceAfterCollection() {
	const largeHeap, smallPercent, largePercent = 128 << 20, 60, 15
	runtime.AddCleanup(new(*byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		if metrics.Read(live); live[0].Value.Uint64() >= largeHeap {
			debug.SetGCPercent(largePercent)
			return
		}
		debug.SetGCPercent(smallPercent)
		paceAfterCollection()
	}, struct{}{})
}
