package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/trace/hooklog"
)

func newTraceImportCommand() *cobra.Command {
	var flags symbolFlags
	var output string
	cmd := &cobra.Command{
		Use:   "import -e EXE [-o FILE] LOG",
		Short: "Make a trace of the log that your own hooks print",
		Long: `Make a trace of the text that hand-written hooks print: the word Enter or Exit,
then the call site's address, then the function's, on one line or on three. Where
a position-independent program was loaded is worked out from the addresses. Such
a trace has no times. A LOG of - is standard input.`,
		Example: `  backtrail trace import -e ./prog -o prog.trace calls.log
  backtrail trace replay prog.trace`,
		Args: cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if len(flags.options.Files) == 0 {
				return usageError("name the program that wrote the log, with -e")
			}
			finder, err := flags.finder(cmd)
			if err != nil {
				return err
			}
			defer finder.Close()
			return flags.target(output, outfile.Trace, args[0]).Write(func(out *os.File) error {
				return importLog(out, args[0], finder.Given()[0])
			})
		}),
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", defaultTrace, "write the trace to `FILE`")
	return cmd
}

func importLog(output *os.File, path string, image *module.Image) (err error) {
	log := os.Stdin
	if path != "-" {
		if log, err = os.Open(path); err != nil {
			return err
		}
		defer log.Close()
	}
	counted, done := io.Reader(log), func() {}
	if info, err := log.Stat(); err == nil && info.Size() >= slowTrace {
		var advance progressWriter
		advance, done = showProgress("reading "+path, info.Size())
		counted = io.TeeReader(log, advance)
	}
	warnings, err := hooklog.Import(output, counted, image)
	if done(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, warning := range warnings {
		warn(warning)
	}
	return nil
}

// progressWriter advances a bar by what is written to it.
type progressWriter func(int)

func (advance progressWriter) Write(data []byte) (int, error) {
	advance(len(data))
	return len(data), nil
}
