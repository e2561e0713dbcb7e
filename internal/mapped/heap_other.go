//go:build !linux

package mapped

// PrepareHeap does nothing on this system.
func PrepareHeap(int) {}
