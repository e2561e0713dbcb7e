package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

// defaultTrace is the file that is recorded to, and read, unless another is named.
const defaultTrace = "backtrail.trace"

func newTraceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace COMMAND",
		Short: "Record every call of a program, and look at them",
		Long: `Record every call of a program that was compiled with -finstrument-functions,
and then show which function called which, from where, and for how long.`,
		Example: `  cc -g -finstrument-functions -o prog prog.c
  backtrail trace record -o prog.trace -- ./prog
  backtrail trace replay prog.trace`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError("say what to do: record, replay, report, export or import")
		},
	}
	cmd.AddCommand(
		newTraceExportCommand(),
		newTraceImportCommand(),
		newTraceRecordCommand(),
		newTraceReplayCommand(),
		newTraceReportCommand(),
	)
	return cmd
}

// traceFlags are the same on every command that reads a trace.
type traceFlags struct {
	symbolFlags
	output   string
	function string
	filter   trace.Filter
}

func (f *traceFlags) register(cmd *cobra.Command) {
	f.symbolFlags.register(cmd)
	f.registerFull(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE`")
	flags.StringVarP(&f.function, "function", "f", "", "keep the calls of functions that match a `REGEXP`, and all calls below them")
	flags.IntVarP(&f.filter.Depth, "depth", "d", 0, "keep `N` levels of calls")
	flags.StringArrayVarP(&f.filter.Threads, "thread", "t", nil, "keep the thread with this `ID` or name (repeatable)")
	flags.DurationVar(&f.filter.MinDuration, "min-duration", 0, "keep the calls that lasted at least a `TIME`, such as 50us or 1ms")
}

// read opens the trace that args name, and has write make the output of it.
func (f *traceFlags) read(cmd *cobra.Command, args []string, write func(*os.File, *trace.Trace) error) error {
	if err := f.checkFilter(cmd); err != nil {
		return err
	}
	t, err := f.open(cmd, append(args, defaultTrace)[0])
	if err != nil {
		return err
	}
	defer t.Close()
	defer warnAbout(t)
	if f.full {
		t.ShowFullNames()
	}
	if f.output == "" {
		return write(os.Stdout, t)
	}
	return f.target(f.output, outfile.Plain, t.Path).Write(func(out *os.File) error { return write(out, t) })
}

func (f *traceFlags) checkFilter(cmd *cobra.Command) (err error) {
	if f.filter.Depth < 1 && cmd.Flags().Changed("depth") || f.filter.MinDuration < 0 {
		return usageError("--depth must be at least 1, and --min-duration at least 0")
	}
	if f.function != "" {
		if f.filter.Function, err = regexp.Compile(f.function); err != nil {
			return usageError("--function takes a regular expression, such as '^parse_|lex': %w", err)
		}
	}
	return nil
}

func (f *traceFlags) open(cmd *cobra.Command, path string) (*trace.Trace, error) {
	finder, err := f.finder(cmd)
	if err != nil {
		return nil, err
	}
	defer finder.Close()
	t, err := trace.Open(path, finder)
	switch {
	case err != nil:
		return nil, err
	case f.filter.MinDuration > 0 && !t.Timed:
		err = fmt.Errorf("%s was imported from a log and has no times, so --min-duration cannot apply", path)
	case len(f.filter.Threads) > 0 && len(t.Select(f.filter)) == 0:
		err = fmt.Errorf("%s has no such thread; `backtrail trace replay --depth 1` lists them", path)
	default:
		return t, nil
	}
	return nil, errors.Join(err, t.Close())
}

// slowTrace is a size that takes long enough to read for progress to be worth showing.
const slowTrace = 16 << 20

// withProgress does work that reads the chosen threads some number of times, and shows how far it is.
func (f *traceFlags) withProgress(t *trace.Trace, passes int, work func() error) error {
	var size int64
	for _, thread := range t.Select(f.filter) {
		size += int64(passes) * thread.Size
	}
	if size >= slowTrace {
		var done func()
		t.Progress, done = showProgress("reading "+t.Path, size)
		defer done()
	}
	return work()
}

// stream is withProgress for work that writes as it goes. A bar would get in the
// way of its lines on the same terminal, or of a pager.
func (f *traceFlags) stream(out *os.File, t *trace.Trace, passes int, work func() error) error {
	if info, err := out.Stat(); err != nil || !info.Mode().IsRegular() {
		return work()
	}
	return f.withProgress(t, passes, work)
}

func warnAbout(t *trace.Trace) {
	for _, note := range t.Notes() {
		warn(note)
	}
	if len(t.Threads) == 0 && t.Incomplete == "" {
		warn(t.Path + " holds no calls; was the program built with -finstrument-functions, and was recording ever enabled?")
	}
}

func (f *traceFlags) view(palette terminal.Palette) view.Options {
	return view.Options{Filter: f.filter, Sources: f.options.SourceMap, Palette: palette, FullPaths: f.full}
}
