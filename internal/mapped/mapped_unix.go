//go:build unix

package mapped

import (
	"os"

	"golang.org/x/sys/unix"
)

const openFlags = os.O_RDONLY | unix.O_NONBLOCK

func mapFile(f *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE)
}

func unmapFile(data []byte) error { return unix.Munmap(data) }

// CreateTemporary returns a private file that goes away once it is closed and unmapped.
func CreateTemporary() (*os.File, error) {
	f, err := os.CreateTemp("", "backtrail-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
