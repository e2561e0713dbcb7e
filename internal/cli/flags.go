package cli

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
)

// symbolFlags are the same on every command that names addresses.
type symbolFlags struct {
	options backtrail.Options
	full    bool
}

// registerFull adds --full, for the commands that shorten what they print.
func (f *symbolFlags) registerFull(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.full, "full", false, "shorten no name or path, and fold no frame or call")
}

func (f *symbolFlags) register(cmd *cobra.Command) {
	f.options.Progress, f.options.Warn, f.options.Unindexed = showProgress, warn, unindexed.add
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.options.Files, "exe", "e", nil, "use this binary, debug `FILE` or PDB (repeatable)")
	flags.StringVar(&f.options.Sysroot, "sysroot", "", "the root `DIR` of the machine or container that the program ran on")
	flags.StringArrayVar(&f.options.SymbolDirs, "symbols", nil, "search `DIR` for binaries, debug files, PDBs and .sym files (repeatable)")
	flags.StringVar(&f.options.Map, "map", "", "take names from a linker MAP `FILE`")
	flags.Var((*source.Map)(&f.options.SourceMap), "source-map", "say where the sources are now, as `OLD=NEW` (repeatable)")
}

// finder opens the files that the flags name. The caller closes it.
func (f *symbolFlags) finder(cmd *cobra.Command) (*locate.Finder, error) {
	o := &f.options
	return locate.NewFinder(cmd.Context(), locate.Options{
		Files: o.Files, Sysroot: o.Sysroot, SymbolDirs: o.SymbolDirs, Map: o.Map, Progress: o.Progress, Warn: o.Warn, Unindexed: o.Unindexed,
	})
}

// target describes an output, which must spare the files that the flags name, and any other inputs.
func (f *symbolFlags) target(path string, kind outfile.Kind, inputs ...string) outfile.Target {
	return outfile.Target{Path: path, Kind: kind, Inputs: slices.Concat(inputs, f.options.Files, []string{f.options.Map})}
}

// inputsOf lists what a command line may read: its program, its arguments, and the values of its flags.
func inputsOf(command []string) []string {
	program, _ := exec.LookPath(command[0])
	inputs := []string{program}
	for _, arg := range command {
		_, value, _ := strings.Cut(arg, "=")
		inputs = append(inputs, arg, value)
	}
	return inputs
}

func showProgress(title string, total int64) (advance func(int), done func()) {
	return terminal.Progress(os.Stderr, title, total)
}

// colorFlag is --color.
type colorFlag string

func (c *colorFlag) register(cmd *cobra.Command) {
	*c = "auto"
	cmd.Flags().Var(c, "color", "`WHEN` to use colour: auto, always or never")
}

func (c *colorFlag) String() string { return string(*c) }
func (c *colorFlag) Type() string   { return "when" }

func (c *colorFlag) Set(value string) error {
	if value != "auto" && value != "always" && value != "never" {
		return errors.New("it must be auto, always or never")
	}
	*c = colorFlag(value)
	return nil
}

func (c *colorFlag) palette(w io.Writer) terminal.Palette {
	return *c == "always" || *c == "auto" && terminal.PaletteFor(w)
}

// durationFlag is a time such as 30s. A bare number is seconds, as it is to timeout(1).
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *durationFlag) Set(value string) error {
	duration, err := time.ParseDuration(value)
	if err != nil {
		duration, err = time.ParseDuration(value + "s")
	}
	if err != nil || duration < 0 {
		return errors.New("it must be a time such as 500ms, 30s or 5m")
	}
	*d = durationFlag(duration)
	return nil
}
