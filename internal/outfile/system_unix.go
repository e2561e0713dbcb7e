//go:build unix

package outfile

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func duplicate(fd int, name string) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(copied), name), nil
}

// createNameless returns a file on the same disk as a path.
func createNameless(path string, mode fs.FileMode) (*os.File, error) {
	if file := createLinkable(path, mode); file != nil {
		return file, nil
	}
	file, err := openNew(hiddenBeside(path), 0, mode)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
