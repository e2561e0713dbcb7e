package outfile

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

func duplicate(int, string) (*os.File, error) { return nil, errors.ErrUnsupported }

func link(*os.File, string) error { return errors.ErrUnsupported }

// createNameless returns a file on the same disk as a path. It has a name, but only while it is open.
func createNameless(path string, mode fs.FileMode) (*os.File, error) {
	return openNew(hiddenBeside(path), windows.O_FILE_FLAG_DELETE_ON_CLOSE, mode)
}
