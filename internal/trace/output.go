package trace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/backtrail/backtrail/internal/mapped"
)

// Output is a trace being written. Until Publish, it leaves an earlier file of its name alone.
type Output struct {
	*os.File
	// path is where it will go; empty once it is there.
	path      string
	published bool
}

// CreateOutput begins a file, unless that would destroy one of the inputs.
func CreateOutput(path string, inputs ...string) (*Output, error) {
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		for _, input := range inputs {
			if mapped.SameFile(input, path) {
				return nil, fmt.Errorf("%s would be overwritten; give -o another file", input)
			}
		}
		if !old.Mode().IsRegular() { // A device, such as /dev/null, is not ours to replace.
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return nil, err
			}
			return &Output{File: file}, nil
		}
		if mode = old.Mode().Perm(); mode&0o200 == 0 {
			return nil, fmt.Errorf("cannot write %s: it is read-only", path)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
	}
	temporary := filepath.Join(filepath.Dir(path), ".backtrail-"+rand.Text()[:12])
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return &Output{File: file, path: path}, nil
}

// Publish gives the file its name. It may be written to afterwards, except on Windows.
func (o *Output) Publish() error {
	if o.path != "" {
		if err := os.Rename(o.Name(), o.path); err != nil {
			return err
		}
	}
	o.path, o.published = "", true
	return nil
}

// Published reports whether Publish has succeeded.
func (o *Output) Published() bool { return o.published }

// Commit closes the file and gives it its name.
func (o *Output) Commit() error {
	if err := o.File.Close(); err != nil {
		return err
	}
	return o.Publish()
}

// Cut drops the half chunk that a failed write leaves. A reader copes if it stays.
func (o *Output) Cut(length int64) { _ = o.Truncate(length) }

// Close closes the file, and removes it unless it was published.
func (o *Output) Close() error {
	err := o.File.Close()
	if errors.Is(err, fs.ErrClosed) {
		err = nil
	}
	if o.path != "" {
		err = errors.Join(err, os.Remove(o.Name()))
	}
	return err
}
