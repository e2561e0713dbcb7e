package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/export"
)

func newTraceExportCommand() *cobra.Command {
	var flags traceFlags
	var name string
	var unfolded bool
	var names []string
	for _, format := range export.Formats {
		names = append(names, format.Name)
	}
	cmd := &cobra.Command{
		Use:   "export --format FORMAT -o OUT [flags] [FILE]",
		Short: "Write a trace as a flame graph, a timeline or a call graph",
		Long: `Write a trace in another format:

  html     one offline page: functions, slow calls, a flame graph and a timeline
  perfetto a timeline, for ui.perfetto.dev
  chrome   the same as JSON, four times the size
  pprof    a profile, for go tool pprof
  folded   a line for each stack, for flamegraph.pl and speedscope
  dot      the heaviest part of the call graph, for Graphviz`,
		Example: `  backtrail trace export --format html -o prog.html prog.trace
  backtrail trace export --format perfetto -o prog.pftrace prog.trace
  backtrail trace export --format dot prog.trace | dot -Tsvg -o calls.svg`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			i := slices.Index(names, name)
			if i < 0 {
				return usageError("--format must be one of %s", strings.Join(names, ", "))
			}
			if (name == "pprof" || name == "perfetto") && flags.output == "" && terminal.IsTerminal(os.Stdout) {
				return usageError("the %s format is not text; name a file with -o", name)
			}
			return flags.read(cmd, args, func(out *os.File, t *trace.Trace) error {
				var notices []string
				job := &export.Job{
					Trace: t, Filter: flags.filter, Sources: flags.options.SourceMap, Full: flags.full, Unfolded: unfolded,
					Notice: func(n string) { notices = append(notices, n) },
				}
				err := flags.stream(out, t, export.Formats[i].Passes, func() error { return export.Formats[i].Write(out, job) })
				for _, notice := range notices {
					warn(notice)
				}
				return err
			})
		}),
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&name, "format", "", "the `FORMAT` to write: "+strings.Join(names, ", "))
	cmd.Flags().BoolVar(&unfolded, "no-fold", false, "in html and dot, show the calls inside libraries")
	return cmd
}
