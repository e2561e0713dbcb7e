package snapshot

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// Context is when and where a process ran. What is not known is zero.
type Context struct {
	// Time is that of the snapshot. Where a dump does not hold it, FileDate is its file's.
	Time, FileDate time.Time
	// Release is the system's name and version.
	Release string
	// StartedAs is the name that the program was run by, which may be that of a link to it.
	StartedAs   string
	CommandLine string
}

// Name returns what the program's user calls it.
func (s *Snapshot) Name() string { return cmp.Or(s.Context.StartedAs, names.Base(s.Program)) }

// JoinArguments makes a command line of arguments that each end in a NUL.
func JoinArguments(arguments string) string {
	return strings.TrimSpace(strings.ReplaceAll(arguments, "\x00", " "))
}

// readContext takes what a Linux process's own memory and its file's date tell.
func (s *moduleSearch) readContext() {
	s.Context.StartedAs = s.startedAs()
	s.Context.Release = cmp.Or(s.Context.Release, s.kernelRelease())
	if s.Context.Time.IsZero() {
		s.Context.FileDate = s.hints.Written
	}
}

// startedAs reads the path that execve was given. The kernel keeps it apart
// from the arguments, which servers overwrite to set their titles.
func (s *moduleSearch) startedAs() string {
	const maxPath = 4096
	started, whole := s.CString(s.auxv[AtExecPath], maxPath)
	if !whole || started == "" || strings.HasPrefix(started, "/proc/") || strings.HasPrefix(started, "/dev/fd/") || module.IsLoader(started) {
		return ""
	}
	return path.Base(started)
}

// kernelRelease reads the LINUX_VERSION_CODE that the vDSO has in a note.
func (s *moduleSearch) kernelRelease() string {
	// The kernel counts no higher in the last place.
	const maxVDSO, saturated = 16 << 10, 255
	file, err := elf.Parse(Read(s.Memory, s.auxv[atVDSO], maxVDSO))
	if err != nil {
		return ""
	}
	for note := range file.Notes() {
		if c := cursor.New(note.Data, file.Order); note.Owner == "Linux" && note.Type == 0 && c.Left() == 4 {
			code := c.U32()
			return strings.TrimSuffix(fmt.Sprintf("Linux %d.%d.%d", code>>16, code>>8&0xff, code&0xff), fmt.Sprint(".", saturated))
		}
	}
	return ""
}
