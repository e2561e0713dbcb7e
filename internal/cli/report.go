package cli

import (
	"errors"
	"io"
	"math/bits"
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/analyze"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/outfile"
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
	// inputs are the files that the command reads, beside those that the flags name.
	inputs []string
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

// read runs a command that gets its report from the Go API. The output is opened
// only afterwards, so a failure leaves an earlier report alone.
func (f *reportFlags) read(cmd *cobra.Command, get func(*backtrail.Reader) (document, error)) error {
	if err := f.checkOutputs(cmd.Flags().Args()...); errors.As(err, new(*outfile.Refusal)) {
		return exitError{exitUsage, err}
	} else if err != nil {
		return err
	}
	if (f.all || f.json) && bits.UintSize == 64 {
		// Nearly all that is allocated for many threads lives until they are written.
		delayCollection(48)
	}
	o := f.reportOptions()
	reader, err := backtrail.Open(cmd.Context(), backtrail.Options{
		Files: f.options.Files, Sysroot: f.options.Sysroot, SymbolDirs: f.options.SymbolDirs, Map: f.options.Map,
		SourceMap: o.Sources, Locals: o.Locals, Anatomy: o.Anatomy, Page: o.Page, CrashedThreadOnly: o.CrashedThreadOnly,
		Progress: showProgress, Warn: warn,
	})
	if err != nil {
		return err
	}
	defer reader.Close()
	result, err := get(reader)
	if err != nil {
		return err
	}
	out, err := f.openOutput(os.Stdout)
	if err != nil {
		return err
	}
	return errors.Join(out.write(result), out.Close())
}

func (f *reportFlags) reportOptions() analyze.Options {
	return analyze.Options{
		CrashedThreadOnly: !f.all && !f.json && f.html == "", Sources: f.sources,
		Locals: f.locals, Anatomy: f.anatomy, Page: f.html != "",
	}
}

// reporter reports the crashes of a program that a command runs.
type reporter struct {
	*output
	finder *module.Finder
}

// open returns a reporter that writes to stream, unless -o names a file. The caller closes it.
func (f *reportFlags) open(cmd *cobra.Command, stream io.Writer) (*reporter, error) {
	if err := f.checkOutputs(inputsOf(cmd.Flags().Args())...); err != nil {
		return nil, err
	}
	finder, err := f.finder(cmd)
	if err != nil {
		return nil, err
	}
	out, err := f.openOutput(stream)
	if err != nil {
		return nil, errors.Join(err, finder.Close())
	}
	return &reporter{out, finder}, nil
}

// report writes the report of a snapshot.
func (r *reporter) report(s *snapshot.Snapshot) error {
	options := r.flags.reportOptions()
	options.Given = r.finder.Given()
	return r.write(analyze.Build(s, options))
}

// Close releases the files.
func (r *reporter) Close() error { return errors.Join(r.finder.Close(), r.output.Close()) }
