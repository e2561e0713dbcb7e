package source

import (
	"time"

	"github.com/backtrail/backtrail/internal/mapped"
)

// Build is a program or library, which knows something of the files that it was compiled from.
type Build interface {
	// Compiled returns what the debug info around an address records of a file.
	Compiled(address uint64, path string) Record
	// Built returns when it was made, or zero.
	Built() time.Time
}

// State is how a file on this machine compares with the one that was compiled.
type State uint8

// The states.
const (
	Missing State = iota
	// Unchanged means that the checksum is the same or, where there is none, that nothing shows a change.
	Unchanged
	// Newer means that the file was written after the build, and nothing tells whether it differs.
	Newer
	// Changed means that it is provably another file.
	Changed
)

// NewerMark follows the current line of a quote from a file that is Newer.
const NewerMark = "newer than the build"

// ChangedMark follows the path in the note on a file that is Changed.
const ChangedMark = "is not the file that was compiled"

// File is a source file, as one build sees it. Its State may worsen as more places in it are looked at.
type File struct {
	// Path is where it is now.
	Path  string
	State State

	text    *text
	witness witness
}

// Around returns a line with some on each side, or nothing if the file is not to be quoted. A nil File has no lines.
func (f *File) Around(line, context int) []Line {
	if f == nil || f.State == Missing || f.State == Changed {
		return nil
	}
	return f.text.around(line, context)
}

// Note returns what a reader must be told of the file, if anything.
func (f *File) Note() string {
	switch f.State {
	case Changed:
		return f.Path + " " + ChangedMark + ", so it is not quoted; --source-map OLD=NEW says where that one is."
	case Newer:
		return f.Path + " is " + NewerMark + ", so the lines quoted from it may not be those that ran."
	}
	return ""
}

// Files reads and checks each source file once. With a Map, or none, it is ready to use.
type Files struct {
	Map   Map
	files map[fileKey]*File
	texts map[string]*text
}

type fileKey struct {
	build Build
	path  string
}

// Open returns the file that a build's debug info names for an address, and checks it against
// what is recorded there. Open every place before quoting any, since each may prove a change.
func (s *Files) Open(build Build, address uint64, path string, line int) *File {
	f := s.files[fileKey{build, path}]
	if f == nil {
		if s.files == nil {
			s.files, s.texts = map[fileKey]*File{}, map[string]*text{}
		}
		f = &File{Path: s.Map.Path(path)}
		s.files[fileKey{build, path}] = f
		if f.Path != path || !mapped.IsRemote(path) {
			f.text = s.read(f.Path)
		}
		if f.text != nil {
			f.State = byAge(f.text.modified, build.Built())
		}
	}
	if f.State != Missing && f.State != Changed && !f.witness.sure {
		f.check(build, address, path, line)
	}
	return f
}

func (s *Files) read(path string) *text {
	t, known := s.texts[path]
	if !known {
		t = readText(path)
		s.texts[path] = t
	}
	return t
}

func byAge(modified, built time.Time) State {
	if built.Nanosecond() == 0 {
		// An archive or a FAT disk has rounded the time, by as much as two seconds.
		modified = modified.Add(-2 * time.Second)
	}
	if !built.IsZero() && modified.After(built) {
		return Newer
	}
	return Unchanged
}
