package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace/view"
)

// viewFlags are those of the commands that show a trace as text or JSON.
type viewFlags struct {
	traceFlags
	color          colorFlag
	json, unfolded bool
	top            int
}

func (f *viewFlags) register(cmd *cobra.Command) {
	f.traceFlags.register(cmd)
	f.color.register(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "write JSON, in which nothing is folded")
	cmd.Flags().BoolVar(&f.unfolded, "no-fold", false, "show the calls inside libraries, and those that repeat or recurse")
}

// registerTop adds --top, for a table that is cut to fit a screen.
func (f *viewFlags) registerTop(cmd *cobra.Command, rows int, what string) {
	cmd.Flags().IntVarP(&f.top, "top", "n", rows, "show `N` "+what+", or all for 0")
}

// view settles what is folded, and returns how to show a trace on out.
func (f *viewFlags) view(cmd *cobra.Command, out *os.File) view.Options {
	unfolded := f.unfolded || f.full || f.json
	f.filter.Fold = !unfolded
	options := view.Options{
		Filter: f.filter, Sources: f.options.SourceMap, Palette: f.color.palette(out),
		Unfolded: unfolded, Full: f.full, Width: terminal.WidthOf(out), Top: max(f.top, 0), Terse: !cmd.Flags().Changed("top"),
	}
	if (f.full || f.json) && options.Terse {
		options.Top = 0
	}
	return options
}
