package index

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
)

// KeyOf returns "": on Windows no file has an index, since a PDB is one already.
func KeyOf(string, fs.FileInfo, []byte) Key { return "" }

func claim(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func lockFolder(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func freeSpace(string) uint64 { return 0 }

// Writable reports false.
func Writable(string) bool { return false }

// Detach is not supported.
func Detach(*exec.Cmd) error { return errors.ErrUnsupported }
