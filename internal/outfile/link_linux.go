package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// createLinkable returns a nameless file that link can put at a path, or nil if the file system has none, as NFS does not.
func createLinkable(path string, mode fs.FileMode) *os.File {
	fd, err := unix.Open(folderOf(path), unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, uint32(mode))
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), path)
}

func link(file *os.File, path string) error {
	linkTo := func(path string) error {
		return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	}
	if err := linkTo(path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Only a rename replaces a file in one step.
	hidden := hiddenBeside(path)
	if err := linkTo(hidden); err != nil {
		return err
	}
	if err := os.Rename(hidden, path); err != nil {
		return errors.Join(err, os.Remove(hidden))
	}
	return nil
}
