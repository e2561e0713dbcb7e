package cli

import (
	"errors"
	"io"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/analyze"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/value/expr"
	"github.com/backtrail/backtrail/report"
)

// reportFlags are the same on every command that reports a process.
type reportFlags struct {
	symbolFlags
	json         bool
	output, html string
	all          bool
	color        colorFlag
	// inputs are the files that the command reads, beside those that the flags name.
	inputs []string
}

func (f *reportFlags) register(cmd *cobra.Command) {
	f.symbolFlags.register(cmd)
	f.color.register(cmd)
	f.registerFull(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "write the report as one line of JSON")
	flags.StringVarP(&f.output, "output", "o", "", "write the report to `FILE`")
	flags.StringVar(&f.html, "html", "", "also write an offline page, with variables and anatomy, to `FILE`")
	flags.BoolVar(&f.all, "all", f.all, "show every thread")
	flags.BoolVar(&f.options.Locals, "locals", false, "show each frame's variables, with the contents of strings and structs")
	flags.StringArrayVarP(&f.options.Print, "print", "p", nil, "show the value of `EXPR`, such as *this or req->url (repeatable)")
	flags.StringVar(&f.options.Thread, "thread", "", "have --print and --locals look in the thread with this `ID` or name")
	flags.Func("frame", "have --print and --locals look in frame `N`", f.setFrame)
	flags.BoolVar(&f.options.Anatomy, "anatomy", false, "draw each frame's slots, the faulting instruction and the memory map")
}

func (f *reportFlags) setFrame(text string) error {
	number, err := strconv.Atoi(strings.TrimPrefix(text, "#"))
	if err != nil || number < 0 {
		return errors.New("it must be the number of a frame, as a report shows it")
	}
	f.options.Frame = &number
	return nil
}

// checkExpressions finds mistakes of syntax, which a program should not have to crash to bring out.
func (f *reportFlags) checkExpressions() error {
	for _, text := range f.options.Print {
		if err := expr.Check(text); err != nil {
			printed := report.Printed{Expression: text, ErrorAt: &report.Span{Start: err.Start, End: err.End}}
			expression, marks := printed.Underline()
			return usageError("--print has a mistake:\n  %s\n  %s %s", expression, marks, err.Message)
		}
	}
	return nil
}

// read runs a command that gets its report from the Go API. The output is opened
// only afterwards, so a failure leaves an earlier report alone.
func (f *reportFlags) read(cmd *cobra.Command, get func(*backtrail.Reader) (document, error)) error {
	if err := f.checkOutputs(cmd.Flags().Args()...); errors.As(err, new(*outfile.Refusal)) {
		return exitError{exitUsage, err}
	} else if err != nil {
		return err
	}
	if (f.all || f.json || f.options.Print != nil) && bits.UintSize == 64 {
		// Nearly all that is allocated for many threads, or for the names of whole files, lives until the end.
		delayCollection(48)
	}
	reader, err := f.reader(cmd)
	if err != nil {
		return err
	}
	result, err := get(reader)
	// The result shares no memory with the files, whose pages take a while to give back.
	var closing sync.WaitGroup
	closing.Go(func() { reader.Close() })
	defer closing.Wait()
	if err != nil {
		return err
	}
	out, err := f.openOutput(os.Stdout)
	if err != nil {
		return err
	}
	return errors.Join(out.write(result), out.Close())
}

// reader opens the Go API, for as much of a report as the flags will show. The caller closes it.
func (f *reportFlags) reader(cmd *cobra.Command) (*backtrail.Reader, error) {
	f.options.Page = f.html != ""
	f.options.CrashedThreadOnly = !f.all && !f.json && !f.options.Page
	return backtrail.Open(cmd.Context(), f.options)
}

// outputOfProgram opens the output of a command that runs a program: standard error, unless -o names a file.
func (f *reportFlags) outputOfProgram(args []string) (*output, error) {
	if err := f.checkOutputs(inputsOf(args)...); err != nil {
		return nil, err
	}
	return f.openOutput(stderr)
}

// writeCrash writes the plain text of a crash to standard error, for a command whose output is something else.
func (f *reportFlags) writeCrash(s *snapshot.Snapshot, finder *locate.Finder) (*report.Report, error) {
	built := analyze.Build(s, analyze.Options{SourceMap: f.options.SourceMap, CrashedThreadOnly: true}, finder.Given()...)
	return built, built.WriteText(stderr, f.textOptions(stderr))
}

func (f *reportFlags) textOptions(w io.Writer) backtrail.TextOptions {
	return backtrail.TextOptions{All: f.all, Palette: bool(f.color.palette(w)), Full: f.full, Width: terminal.WidthOf(w)}
}
