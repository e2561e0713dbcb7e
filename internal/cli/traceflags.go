package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/trace"
)

// traceFlags are the same on every command that reads a trace.
type traceFlags struct {
	symbolFlags
	output            string
	function, exclude []string
	filter            trace.Filter
}

func (f *traceFlags) register(cmd *cobra.Command) {
	f.symbolFlags.register(cmd)
	f.registerFull(cmd)
	if cmd.Args == nil {
		cmd.Args = cobra.MaximumNArgs(1)
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE`")
	flags.StringArrayVarP(&f.function, "function", "f", nil, "keep the calls of functions that match a `REGEXP`, and all calls below them (repeatable)")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "drop the calls of functions that match a `REGEXP`, but not those below them (repeatable)")
	flags.IntVarP(&f.filter.Depth, "depth", "d", 0, "keep `N` levels of calls")
	flags.StringArrayVarP(&f.filter.Threads, "thread", "t", nil, "keep the thread with this `ID` or name (repeatable)")
	flags.DurationVar(&f.filter.MinDuration, "min-duration", 0, "keep the calls that lasted at least a `TIME`, such as 50us or 1ms")
	flags.DurationVar(&f.filter.From, "from", 0, "keep what happened from a `TIME` on, counted from the start of the trace, such as 1.5s")
	flags.DurationVar(&f.filter.To, "to", 0, "keep what happened up to a `TIME`")
}

// read opens the trace that args name, and has write make the output of it.
func (f *traceFlags) read(cmd *cobra.Command, args []string, write func(*os.File, *trace.Trace) error) error {
	return f.readAll(cmd, append(args, defaultTrace)[:1], func(out *os.File, traces []*trace.Trace) error { return write(out, traces[0]) })
}

func (f *traceFlags) readAll(cmd *cobra.Command, paths []string, write func(*os.File, []*trace.Trace) error) error {
	if err := f.checkFilter(cmd); err != nil {
		return err
	}
	var traces []*trace.Trace
	for _, path := range paths {
		t, err := f.open(cmd, path)
		if err != nil {
			return err
		}
		defer t.Close()
		if traces = append(traces, t); f.full {
			t.ShowFullNames()
		}
	}
	var err error
	if f.output == "" {
		err = write(os.Stdout, traces)
	} else {
		kind := outfile.Plain
		if slices.ContainsFunc(traces, func(t *trace.Trace) bool { return t.HasValues }) {
			kind = outfile.Private
		}
		err = f.target(f.output, kind, paths...).Write(func(out *os.File) error { return write(out, traces) })
	}
	for _, t := range traces {
		warnAbout(t)
	}
	if err == nil {
		f.warnAboutFilter(traces)
	}
	return err
}

func (f *traceFlags) checkFilter(cmd *cobra.Command) (err error) {
	switch filter := &f.filter; {
	case filter.Depth < 1 && cmd.Flags().Changed("depth") || filter.MinDuration < 0:
		return usageError("--depth must be at least 1, and --min-duration at least 0")
	case filter.From < 0 || filter.To <= filter.From && cmd.Flags().Changed("to"):
		return usageError("--from must be at least 0, and --to later than that")
	}
	compile := func(flag string, expressions []string) *names.Pattern {
		pattern, wrong := names.Compile(slices.DeleteFunc(expressions, func(e string) bool { return e == "" })...)
		if wrong != nil {
			err = usageError("%s takes a regular expression, such as '^parse_|lex': %w", flag, wrong)
		}
		return pattern
	}
	f.filter.Function, f.filter.Exclude, f.filter.Tally = compile("--function", f.function), compile("--exclude", f.exclude), new(trace.Tally)
	return err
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
	case (f.filter.MinDuration > 0 || f.filter.From > 0 || f.filter.To > 0) && !t.Timed:
		err = fmt.Errorf("%s was imported from a log and has no times, so --min-duration, --from and --to cannot apply", path)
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
func (f *traceFlags) withProgress(passes int, work func() error, traces ...*trace.Trace) error {
	var size int64
	for _, t := range traces {
		for _, thread := range t.Select(f.filter) {
			size += int64(passes) * thread.Size
		}
	}
	if size >= slowTrace {
		advance, done := showProgress("reading "+traces[0].Path, size)
		defer done()
		for _, t := range traces {
			t.Progress = advance
		}
	}
	return work()
}

// stream is withProgress for work that writes as it goes. A bar would get in the
// way of its lines on the same terminal, or of a pager.
func (f *traceFlags) stream(out *os.File, t *trace.Trace, passes int, work func() error) error {
	if info, err := out.Stat(); err != nil || !info.Mode().IsRegular() {
		return work()
	}
	return f.withProgress(passes, work, t)
}

func warnAbout(t *trace.Trace) {
	for _, note := range t.Notes() {
		warn(note)
	}
	if len(t.Threads) == 0 && t.Incomplete == "" {
		warn(t.Path + " holds no calls; was recording ever enabled?")
	}
}

// warnAboutFilter says which pattern matched nothing or, failing that, that nothing was left.
func (f *traceFlags) warnAboutFilter(traces []*trace.Trace) {
	matches := func(pattern *names.Pattern) bool {
		return slices.ContainsFunc(traces, func(t *trace.Trace) bool { return t.Matches(pattern) })
	}
	for _, given := range []struct {
		flag        string
		expressions []string
	}{{"--function", f.function}, {"--exclude", f.exclude}} {
		for _, expression := range given.expressions {
			if pattern, _ := names.Compile(expression); !matches(pattern) {
				warn(fmt.Sprintf("%s '%s' matches no function; %s", given.flag, expression, whereNamesAre))
			}
		}
	}
	flags := f.filter.Describe()
	if len(flags) > 0 && !f.filter.Tally.Kept.Load() && len(traces[0].Threads) > 0 && (f.filter.Function == nil || matches(f.filter.Function)) {
		warn("no call matches " + strings.Join(flags, " "))
	}
}

const whereNamesAre = "`backtrail trace report --no-fold --top 0` lists their names"
