// Package outfile opens the files that commands write, so that none of them destroys
// what cannot be made again: a program, a library, a dump, a trace, source or an input.
//
// A name for one of our own descriptors, such as /dev/stdout, is written through that
// descriptor. What the shell opened for appending is then appended to.
package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// Kind is what an output holds.
type Kind int

// The kinds.
const (
	Plain Kind = iota
	// Private is for its owner's eyes, as a report is, which may hold a program's secrets.
	Private
	// Trace and Source may each replace an earlier file of their kind.
	Trace
	Source
)

// Target is a file to be written.
type Target struct {
	Path string
	Kind Kind
	// Inputs are the paths that the command reads. Standard input always counts as one.
	Inputs []string
	// Secret gives a file of any kind the mode of a Private one.
	Secret bool
}

// Refusal is the error for a target that holds something worth more than the output.
type Refusal struct{ Path, Holds string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s would be overwritten; it is %s, and the output would destroy it", r.Path, r.Holds)
}

// Check returns an error if the target must not be written.
func (t Target) Check() error {
	old, err := os.Stat(t.Path)
	if err != nil || !old.Mode().IsRegular() || old.Size() == 0 {
		return nil
	}
	isTarget := func(info fs.FileInfo, err error) bool { return err == nil && os.SameFile(info, old) }
	if isTarget(os.Stdin.Stat()) || slices.ContainsFunc(t.Inputs, func(input string) bool { return isTarget(os.Stat(input)) }) {
		return &Refusal{t.Path, "an input"}
	}
	_, appended := descriptorNamed(t.Path)
	switch holds, err := identify(t.Path); {
	case appended && t.Kind == Trace:
		return &Refusal{t.Path, "not empty"} // A trace is written from the start of its file.
	case appended && err != nil:
		// A service's log is often one that it can write, but not read.
	case err != nil:
		return fmt.Errorf("cannot tell what writing %s would destroy: %w", t.Path, errors.Unwrap(err))
	case holds == aTrace && t.Kind == Trace, holds == sourceCode && t.Kind == Source:
	case holds != "":
		return &Refusal{t.Path, holds}
	}
	return nil
}

// Open creates or empties the target, for output that is read as it grows.
func (t Target) Open() (*os.File, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	if fd, ok := descriptorNamed(t.Path); ok {
		return duplicate(fd, t.Path)
	}
	file, err := os.OpenFile(t.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, t.mode())
	if err != nil || t.mode() != 0o600 {
		return file, err
	}
	// A file that was there already has kept its mode. A device's is not ours to change.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
		if err := file.Chmod(t.mode()); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}

func (t Target) mode() fs.FileMode {
	if t.Kind == Private || t.Secret {
		return 0o600
	}
	return 0o666
}

// Write gives the target what write produces, or leaves it as it was if that fails.
func (t Target) Write(write func(*os.File) error) error {
	draft, err := t.Draft()
	if err != nil {
		return err
	}
	if err = write(draft.File); err == nil {
		err = draft.Publish()
	}
	return errors.Join(err, draft.Close())
}
