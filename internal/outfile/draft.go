package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
)

// Draft is a file being written. Until Publish it has no name, so it leaves an earlier
// file alone, and nothing is left of it however the process ends.
type Draft struct {
	*os.File
	target Target
	// inPlace is set if File is the target itself.
	inPlace, published bool
}

// Draft begins the target's new contents. The caller closes it.
func (t Target) Draft() (*Draft, error) {
	old, err := os.Stat(t.Path)
	exists := err == nil
	if _, ours := descriptorNamed(t.Path); ours || exists && !old.Mode().IsRegular() {
		file, err := t.Open()
		if err != nil {
			return nil, err
		}
		return &Draft{File: file, inPlace: true}, nil
	}
	if err := t.Check(); err != nil {
		return nil, err
	}
	mode := t.mode()
	if exists {
		mode &= old.Mode().Perm()
	}
	if mode&0o200 == 0 {
		return nil, fmt.Errorf("cannot write %s: it is read-only", t.Path)
	}
	t.Path = followLinks(t.Path)
	file, err := createNameless(t.Path, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", t.Path, errors.Unwrap(err))
	}
	return &Draft{File: file, target: t}, nil
}

// hiddenBeside returns a name that is used for an instant only.
func hiddenBeside(path string) string { return folderOf(path) + ".backtrail-" + rand.Text()[:12] }

// Publish gives the draft its name. It may be written to afterwards, and Name returns that path.
func (d *Draft) Publish() error {
	if d.inPlace {
		d.published = true
		return nil
	}
	// A watched build may have put a program there since the draft was begun.
	if err := d.target.Check(); err != nil {
		return err
	}
	if link(d.File, d.target.Path) != nil {
		if err := d.copyToTarget(); err != nil {
			return err
		}
	}
	d.inPlace, d.published = true, true
	return nil
}

// copyToTarget serves where a nameless file cannot be given a name, or the target is a mount point.
func (d *Draft) copyToTarget() error {
	file, err := d.target.Open()
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.NewSectionReader(d.File, 0, math.MaxInt64))
	d.File, file = file, d.File
	return errors.Join(err, file.Close())
}

// Published reports whether Publish has succeeded.
func (d *Draft) Published() bool { return d.published }

// Cut drops what a failed write left after a length, if it can.
func (d *Draft) Cut(length int64) { _ = d.Truncate(length) }

// openNew opens a file that must not exist.
func openNew(path string, flags int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|flags, mode)
}
