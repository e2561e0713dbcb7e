//go:build !linux

package mapped

// Scratch returns a large zeroed buffer, and the way to free it.
func Scratch(size int) (buffer []byte, free func()) { return make([]byte, size), func() {} }

// Forget does nothing on this system.
func (f *File) Forget(_, _ uint64) {}
