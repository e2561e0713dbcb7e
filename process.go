package backtrail

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/backtrail/backtrail/internal/analyze"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/process"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/core"
	"github.com/backtrail/backtrail/internal/snapshot/dump"
	"github.com/backtrail/backtrail/report"
)

// Dump returns the report of an ELF core or a minidump, which may be compressed. The path "-" is standard input.
func (r *Reader) Dump(ctx context.Context, path string) (built *Report, err error) {
	defer r.finder.Hold()()
	err = dump.With(ctx, path, r.finder, func(s *snapshot.Snapshot) error {
		built = r.report(s)
		return nil
	})
	return built, err
}

// Process returns the report of a running process, which it stops only to copy its registers and stacks.
func (r *Reader) Process(ctx context.Context, pid int) (built *Report, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	defer r.finder.Hold()()
	err = mapped.Guard(func() error {
		s, err := process.Attach(ctx, pid, r.finder)
		if err == nil {
			built = r.report(s)
		}
		return err
	})
	return built, err
}

func (r *Reader) report(s *snapshot.Snapshot) *Report {
	o := &r.options
	return analyze.Build(s, analyze.Options{
		SourceMap: o.SourceMap, Locals: o.Locals, Anatomy: o.Anatomy, Page: o.Page,
		Print: o.Print, Thread: o.Thread, Frame: o.Frame, CrashedThreadOnly: o.CrashedThreadOnly,
	}, r.finder.Given()...)
}

// Dumps reads many dumps in parallel, and groups them by crash. A folder stands for
// all the files below it. A file that cannot be read is listed in Summary.Errors.
func (r *Reader) Dumps(ctx context.Context, paths ...string) (*Summary, error) {
	defer r.finder.Hold()()
	files := filesIn(paths)
	advance, done := func(int) {}, func() {}
	if r.options.Progress != nil {
		advance, done = r.options.Progress("Reading dumps", int64(len(files)))
	}
	defer done()
	signatures, errs := make([]string, len(files)), make([]error, len(files))
	parallel.For(len(files), func(i int) {
		errs[i] = dump.With(ctx, files[i], r.finder, func(s *snapshot.Snapshot) error {
			signatures[i] = analyze.Signature(s)
			return nil
		})
		advance(1)
	})
	summary := analyze.Summarize(files, signatures, errs)
	// A folder of cores often holds their programs too.
	summary.Errors = slices.DeleteFunc(summary.Errors, func(f report.Failure) bool {
		i, _ := slices.BinarySearch(files, f.File)
		return errors.Is(errs[i], core.ErrProgram) && !slices.Contains(paths, f.File)
	})
	errs = make([]error, len(summary.Groups))
	parallel.For(len(summary.Groups), func(i int) {
		group := &summary.Groups[i]
		group.Example, errs[i] = r.Dump(ctx, group.Files[0])
	})
	for i, err := range errs {
		if err != nil {
			summary.Errors = append(summary.Errors, report.Failure{File: summary.Groups[i].Files[0], Error: err.Error()})
		}
	}
	return summary, ctx.Err()
}

// filesIn replaces each folder with the regular files below it, and sorts them all.
func filesIn(paths []string) []string {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		// A folder that cannot be read is listed too, so that opening it gives the error.
		_ = fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, err error) error {
			name = filepath.Join(path, name)
			if info, statErr := os.Stat(name); err != nil || statErr == nil && info.Mode().IsRegular() {
				files = append(files, name)
			}
			return nil
		})
	}
	slices.Sort(files)
	return slices.Compact(files)
}
