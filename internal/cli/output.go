package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/process"
	"github.com/backtrail/backtrail/report"
)

// document is anything that has a text and a JSON form. It may have a page too.
type document interface {
	WriteText(w io.Writer, options report.TextOptions) error
	WriteJSON(w io.Writer) error
}

// output writes documents where, and as, the flags ask.
type output struct {
	flags        *reportFlags
	out          io.Writer
	file         *os.File
	count, pages int
}

// checkOutputs finds out, before any work is done, whether the files that the flags name may be written.
func (f *reportFlags) checkOutputs(inputs ...string) error {
	f.inputs = inputs
	if f.html != "" && f.output != "" && outfile.Collide(f.html, f.output) {
		return usageError("-o and --html both name %s", f.html)
	}
	if _, err := os.Stat(filepath.Dir(f.html)); err != nil {
		return fmt.Errorf("cannot write the page %s: %w", f.html, err)
	}
	return cmp.Or(f.private(f.output).Check(), f.private(f.html).Check())
}

func (f *reportFlags) private(path string) outfile.Target {
	return f.target(path, outfile.Private, f.inputs...)
}

// openOutput returns an output that writes to stream, unless -o names a file. The caller closes it.
func (f *reportFlags) openOutput(stream io.Writer) (*output, error) {
	if f.output == "" {
		return &output{flags: f, out: stream}, nil
	}
	file, err := f.private(f.output).Open()
	if _, besideProgram := stream.(*process.Output); besideProgram {
		// The file too may be a pipe that the program fills, as /dev/stdout is.
		return &output{flags: f, out: process.NewOutput(file), file: file}, err
	}
	return &output{flags: f, out: file, file: file}, err
}

func (o *output) write(d document) error {
	return errors.Join(o.writeStream(d), o.writePage(d))
}

func (o *output) writeStream(d document) error {
	if o.flags.json {
		return d.WriteJSON(o.out)
	}
	if o.count++; o.count > 1 {
		if _, err := io.WriteString(o.out, "\n"); err != nil {
			return err
		}
	}
	return d.WriteText(o.out, o.flags.textOptions(o.out))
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
	file, err := o.flags.private(path).Open()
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
	var err error
	if queue, queued := o.out.(*process.Output); queued {
		err = queue.Flush()
	}
	return errors.Join(err, o.file.Close())
}
