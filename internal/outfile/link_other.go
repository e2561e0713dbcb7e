//go:build unix && !linux

package outfile

import (
	"errors"
	"io/fs"
	"os"
)

func createLinkable(string, fs.FileMode) *os.File { return nil }

func link(*os.File, string) error { return errors.ErrUnsupported }
