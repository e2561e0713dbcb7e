package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/source"
)

// quotedFrames is how many of a thread's innermost own frames show their source.
const quotedFrames = 3

// systemFolders hold sources that are not the program's own, even when they are inlined into it.
var systemFolders = []string{"/usr/include/", "/usr/lib/", "/usr/local/go/", "/usr/local/include/", "/rustc/"}

// quoteSources fills in Frame.Source, and warns of files that changed after the build.
func (b *builder) quoteSources(r *Report) (warnings []string) {
	type request struct {
		file          string
		line, context int
	}
	quotes := map[request][]source.Line{}
	for _, thread := range r.Threads {
		var quoted []request
		for i := 0; i < len(thread.Frames) && len(quoted) < quotedFrames; i++ {
			frame := &thread.Frames[i]
			sameLine := func(q request) bool { return q.file == frame.File && q.line == frame.Line }
			if !b.isOwn(frame) || slices.ContainsFunc(quoted, sameLine) {
				continue
			}
			want := request{frame.File, frame.Line, 1}
			if len(quoted) == 0 {
				want.context = 2
			}
			lines, seen := quotes[want]
			if !seen {
				lines = b.options.Sources.Lines(want.file, want.line-want.context, want.line+want.context)
				quotes[want] = lines
			}
			if len(lines) == 0 || lines[len(lines)-1].Number < frame.Line {
				continue
			}
			frame.Source, quoted = lines, append(quoted, want)
			if !seen && b.changedSinceBuild(frame) {
				warnings = append(warnings, frame.File+" is newer than the build, so the lines quoted from it may not be those that ran.")
			}
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

type ownKey struct {
	file      string
	inProgram bool
}

func (b *builder) isOwn(frame *Frame) bool {
	key := ownKey{frame.File, frame.own}
	own, known := b.own[key]
	if !known {
		path := b.options.Sources.Path(frame.File)
		inSystem := slices.ContainsFunc(systemFolders, func(dir string) bool { return strings.HasPrefix(filepath.Clean(path), dir) })
		// A library's relative path, such as glibc's "./malloc/malloc.c", says nothing about this folder.
		own = !inSystem && (frame.own || filepath.IsAbs(path) || path != frame.File)
		b.own[key] = own
	}
	return own && frame.Line > 0
}

func (b *builder) changedSinceBuild(frame *Frame) bool {
	const slack = 2 * time.Second
	info, err := os.Stat(frame.File)
	if err != nil || frame.PC == nil || b.options.Sources.Path(frame.File) != frame.File {
		return false
	}
	m := b.snapshot.ModuleAt(uint64(*frame.PC) - 1)
	return m != nil && !m.Image().Modified.IsZero() && info.ModTime().After(m.Image().Modified.Add(slack))
}
