package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/report"
)

// document is anything that has a text and a JSON form. It may have a page too.
type document interface {
	WriteText(w io.Writer, options report.TextOptions) error
}

// output writes documents where, and as, the flags ask.
type output struct {
	flags        *reportFlags
	out          io.Writer
	file         *os.File
	count, pages int
}

// openOutput returns an output that writes to stream, unless -o names a file. The caller closes it.
func (f *reportFlags) openOutput(stream io.Writer) (*output, error) {
	// A page is only written if there is something to report, so a bad path must be found out now.
	if _, err := os.Stat(filepath.Dir(f.html)); err != nil {
		return nil, fmt.Errorf("cannot write the page %s: %w", f.html, err)
	}
	if f.output == "" {
		return &output{flags: f, out: stream}, nil
	}
	file, err := createPrivate(f.output)
	return &output{flags: f, out: file, file: file}, err
}

// spare refuses to write the report over one of the files that it is made from.
func (f *reportFlags) spare(inputs ...string) error {
	for _, path := range []string{f.output, f.html} {
		written, err := os.Stat(path)
		if err != nil || !written.Mode().IsRegular() {
			continue
		}
		for _, input := range append(append(inputs, f.options.Map), f.options.Files...) {
			if mapped.SameFile(input, path) {
				return usageError("%s is an input, and the report would destroy it; name another file", path)
			}
		}
	}
	return nil
}

func (o *output) write(d document) error {
	return errors.Join(o.writeStream(d), o.writePage(d))
}

func (o *output) writeStream(d document) error {
	if o.flags.json {
		return report.WriteJSON(o.out, d)
	}
	if o.count++; o.count > 1 {
		if _, err := io.WriteString(o.out, "\n"); err != nil {
			return err
		}
	}
	return d.WriteText(o.out, report.TextOptions{All: o.flags.all, Palette: o.flags.color.palette(o.out)})
}

// writePage writes crash.html and, for the processes that crash after the first, crash-2.html and so on.
func (o *output) writePage(d document) error {
	path := o.flags.html
	page, ok := d.(interface{ WriteHTML(io.Writer) error })
	if path == "" || !ok {
		return nil
	}
	if o.pages++; o.pages > 1 {
		path = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, filepath.Ext(path)), o.pages, filepath.Ext(path))
	}
	file, err := createPrivate(path)
	if err != nil {
		return err
	}
	return errors.Join(page.WriteHTML(file), file.Close())
}

// Close closes the file that -o named.
func (o *output) Close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}

// createPrivate creates or empties a file that only its owner can read, since a
// report may hold a program's secrets.
func createPrivate(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	// A file that was there already keeps its mode; a device's is not ours to change.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
		if err := file.Chmod(0o600); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}
