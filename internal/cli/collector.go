package cli

import (
	"runtime"
	"runtime/debug"
)

// delayCollection spares a job any collection until its heap reaches a size, and
// then keeps its garbage well below what it needs.
func delayCollection(mebibytes int) {
	// The first collection comes at this many MiB for each 100 percent.
	const firstHeap, laterPercent = 4, 60
	debug.SetGCPercent(100 * mebibytes / firstHeap)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, laterPercent)
}
