package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/report"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// reportFlags are the same on every command that reports a process.
type reportFlags struct {
	symbolFlags
	json            bool
	output, html    string
	all             bool
	locals, anatomy bool
	color           colorFlag
}

func (f *reportFlags) register(cmd *cobra.Command) {
	f.symbolFlags.register(cmd)
	f.color.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "write the report as one line of JSON")
	flags.StringVarP(&f.output, "output", "o", "", "write the report to `FILE`")
	flags.StringVar(&f.html, "html", "", "also write an offline page, with variables and anatomy, to `FILE`")
	flags.BoolVar(&f.all, "all", f.all, "show every thread")
	flags.BoolVar(&f.locals, "locals", false, "show each frame's variables, with the contents of strings and structs")
	flags.BoolVar(&f.anatomy, "anatomy", false, "draw each frame's slots, the faulting instruction and the memory map")
}

// reporter writes reports as the flags ask.
type reporter struct {
	flags  *reportFlags
	finder *module.Finder
	out    io.Writer
	file   *os.File
	count  int
	pages  int
}

// open returns a reporter that writes to stream, unless -o names a file. The caller closes it.
func (f *reportFlags) open(cmd *cobra.Command, stream io.Writer) (*reporter, error) {
	// A page is only written if there is something to report, so a bad path must be found out now.
	if _, err := os.Stat(filepath.Dir(f.html)); err != nil {
		return nil, fmt.Errorf("cannot write the page %s: %w", f.html, err)
	}
	finder, err := f.finder(cmd)
	if err != nil {
		return nil, err
	}
	r := &reporter{flags: f, finder: finder, out: stream}
	if f.output != "" {
		if r.file, err = createPrivate(f.output); err != nil {
			return nil, errors.Join(err, finder.Close())
		}
		r.out = r.file
	}
	return r, nil
}

// report writes the report of a snapshot.
func (r *reporter) report(s *snapshot.Snapshot) error {
	built := report.Build(s, r.optionsFor(s))
	return errors.Join(r.write(built), r.writePage(built))
}

// writePage writes crash.html and, for the processes that crash after the first, crash-2.html and so on.
func (r *reporter) writePage(built *report.Report) error {
	path := r.flags.html
	if path == "" {
		return nil
	}
	if r.pages++; r.pages > 1 {
		path = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, filepath.Ext(path)), r.pages, filepath.Ext(path))
	}
	file, err := createPrivate(path)
	if err != nil {
		return err
	}
	return errors.Join(built.WriteHTML(file), file.Close())
}

func (r *reporter) optionsFor(s *snapshot.Snapshot) report.Options {
	crashed := s.Fault != nil && !s.Fault.Timeout
	return report.Options{
		FirstThreadOnly: crashed && !r.flags.all && !r.flags.json && r.flags.html == "",
		Sources:         r.flags.sources,
		Locals:          r.flags.locals,
		Anatomy:         r.flags.anatomy,
		Page:            r.flags.html != "",
		Given:           r.finder.Given(),
	}
}

func (r *reporter) write(built *report.Report) error {
	if r.flags.json {
		return report.WriteJSON(r.out, built)
	}
	if r.count++; r.count > 1 {
		if _, err := io.WriteString(r.out, "\n"); err != nil {
			return err
		}
	}
	return built.WriteText(r.out, report.TextOptions{All: r.flags.all, Palette: r.flags.color.palette(r.out)})
}

// Close releases the files.
func (r *reporter) Close() error {
	err := r.finder.Close()
	if r.file != nil {
		err = errors.Join(err, r.file.Close())
	}
	return err
}
