// Package dump opens a file that holds a process, whatever its format and compression.
package dump

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/core"
	"github.com/backtrail/backtrail/internal/snapshot/minidump"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// errNotDump means that a file is of no format that holds a process.
var errNotDump = errors.New("it is not an ELF core or a minidump")

// format is a kind of dump.
type format struct {
	is   func(head []byte) bool
	read func(data []byte, finder *locate.Finder, hints snapshot.Hints) (*snapshot.Snapshot, error)
}

var formats = []format{
	{elf.Is, core.Read},
	{minidump.Is, minidump.Read},
}

func formatOf(head []byte) (format, error) {
	for _, f := range formats {
		if f.is(head) {
			return f, nil
		}
	}
	switch string(head[:min(len(head), 8)]) {
	case "":
		return format{}, errors.New("it is empty; a core needs `ulimit -c unlimited`, room on the disk, and a file system that is not shared")
	case "PAGEDUMP", "PAGEDU64":
		return format{}, errors.New("it is a Windows kernel dump, and only dumps of programs can be read; open it with WinDbg")
	case "KDUMP   ", "makedump":
		return format{}, errors.New("it is a Linux kernel dump, and only dumps of programs can be read; open it with crash or drgn")
	}
	return format{}, fmt.Errorf("%w; for a stack trace in a log, use `backtrail decode`", errNotDump)
}

// With passes the snapshot in a file to use. The snapshot dies when use returns.
func With(ctx context.Context, path string, finder *locate.Finder, use func(*snapshot.Snapshot) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	file, err := open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	return mapped.Guard(func() error {
		f, err := formatOf(file.Data)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		s, err := f.read(file.Data, finder, file.hints)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if file.unchecked {
			s.Warnings = append(s.Warnings, "The compressed file ends before its checksum, so damage to it would go unnoticed; copy it again.")
		}
		return use(s)
	})
}

// opened is a dump's bytes, and what is known of where they came from.
type opened struct {
	*mapped.File
	hints snapshot.Hints
	// unchecked is set if a compressed stream broke off before its checksum.
	unchecked bool
}

// open maps a dump. One that is wrapped, or comes through a pipe, is first copied to a temporary file.
func open(ctx context.Context, path string) (*opened, error) {
	d := &opened{hints: snapshot.Hints{Near: []string{filepath.Dir(path)}}}
	input := os.Stdin
	if path != Stdin {
		var err error
		if input, err = os.Open(path); err != nil {
			return nil, err
		}
		defer input.Close()
	}
	info, err := input.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		d.hints.Written, d.hints.Arrived = info.ModTime(), mapped.Changed(info)
		head := make([]byte, magicSize)
		n, _ := input.ReadAt(head, 0)
		if wrappingOf(head[:n]) == nil {
			d.File, err = mapped.Map(input)
			return d, err
		}
	}
	if err := d.spool(ctx, input); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}
