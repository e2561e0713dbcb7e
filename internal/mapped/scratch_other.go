//go:build !linux

package mapped

// Scratch returns a large zeroed buffer, and the way to free it.
func Scratch(size int) (buffer []byte, free func(), err error) {
	return make([]byte, size), func() {}, nil
}

// Populate does nothing on this system.
func Populate([]byte) {}

// Forget does nothing on this system.
func (f *File) Forget(_, _ uint64) {}
