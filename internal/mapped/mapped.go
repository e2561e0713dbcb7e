// Package mapped maps files into memory, read-only.
//
// A byte slice taken from a File is a view that dies with it. Strings that leave
// a package are copies.
package mapped

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
)

// ErrShrank means that a mapped file was truncated while it was being read.
var ErrShrank = errors.New("a file shrank while it was being read; try again when nothing is writing it")

// File is a regular file's contents.
type File struct {
	Path string
	Info fs.FileInfo
	Data []byte

	isMapping bool
}

// Open maps a regular file. It does not block on a pipe or a device.
func Open(path string) (*File, error) {
	f, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Map(f)
}

// OpenRegular opens a file for reading, unless it is a folder, a pipe or a device.
func OpenRegular(path string) (*os.File, error) {
	// Opening a device can have effects of its own, so look first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.OpenFile(path, openFlags, 0)
}

// Map maps an open file, which may be closed afterwards.
func Map(f *os.File) (*File, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > math.MaxInt {
		return nil, fmt.Errorf("%s is too large for a 32-bit host; read it on a 64-bit one", f.Name())
	}
	file := &File{Path: f.Name(), Info: info, isMapping: true}
	if info.Size() > 0 {
		if file.Data, err = mapFile(f, int(info.Size())); err != nil {
			return nil, fmt.Errorf("cannot map %s: %w", f.Name(), err)
		}
	}
	return file, nil
}

// Close unmaps the file.
func (f *File) Close() error {
	data := f.Data
	f.Data = nil
	if data == nil || !f.isMapping {
		return nil
	}
	return unmapFile(data)
}

// Guard runs work, and returns ErrShrank if it touches a mapped page that the
// file no longer has. Any other panic is a bug, and goes on.
func Guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch p := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ErrShrank
		default:
			panic(p)
		}
	}()
	return work()
}

// pageFault stands for a fault that another goroutine met.
type pageFault struct{}

func (pageFault) Addr() uintptr { return 0 }

// Propagate passes a fault that a Guard caught on another goroutine to the Guard around this one.
func Propagate() { panic(pageFault{}) }

// IsRemote reports whether Windows would take a path for a network share or a
// device. Such a path is never opened on the word of a dump or a binary.
func IsRemote(path string) bool {
	path = strings.ReplaceAll(path, "/", `\`)
	return runtime.GOOS == "windows" && (strings.HasPrefix(path, `\\`) || strings.HasPrefix(path, `\??\`))
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
