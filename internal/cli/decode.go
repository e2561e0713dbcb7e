package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/decode"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/logs"
	"github.com/backtrail/backtrail/internal/terminal"
)

// decodeWait is how long a pipe may be silent before a trace is taken to be whole.
const decodeWait = 300 * time.Millisecond

type decodeFlags struct {
	symbolFlags
	color colorFlag
	json  bool
}

func newDecodeCommand() *cobra.Command {
	var flags decodeFlags
	cmd := &cobra.Command{
		Use:   "decode [flags] [LOG...]",
		Short: "Name the frames of the stack traces in a log",
		Long: `Print a log back with the function, file, line and inlined calls under each frame.
All other lines stay as they are. With no LOG, or with -, read standard input.

It reads addresses, module+offset and function+offset in any layout, under any
prefix, colour or quoting, and also kernel oopses and labelled registers. It finds
the binaries that the log names, and tests each against the trace. One that does
not fit is refused, and gives no names.`,
		Example: `  backtrail decode crash.log
  backtrail decode -e build/server crash.log
  dmesg | backtrail decode --symbols build
  backtrail decode -e vmlinux -e driver.ko oops.log
  tail -f console.log | backtrail decode --map firmware.map`,
		RunE: action(flags.run),
	}
	flags.register(cmd)
	flags.color.register(cmd)
	flags.registerFull(cmd)
	cmd.Flags().BoolVar(&flags.json, "json", false, "print only the frames, as JSON")
	return cmd
}

func (f *decodeFlags) run(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	text := decode.NewText(os.Stdout, f.color.palette(os.Stdout), f.options.SourceMap, warn)
	text.Names.Full = f.full
	var output logs.Output = text
	document := decode.NewJSON(os.Stdout, f.options.SourceMap, warn)
	if f.json {
		output = document
	}
	for _, path := range paths {
		if len(paths) > 1 {
			document.Log = path
		}
		if err := f.decode(cmd, path, output); err != nil {
			return err
		}
	}
	if f.json {
		return document.Close()
	}
	return nil
}

func (f *decodeFlags) decode(cmd *cobra.Command, path string, output logs.Output) error {
	options := logs.Options{Open: func() (*locate.Finder, error) { return f.finder(cmd) }}
	log := os.Stdin
	if path != "-" {
		var err error
		if log, err = os.Open(path); err != nil {
			return err
		}
		defer log.Close()
		options.Near = []string{filepath.Dir(path)}
	} else if terminal.IsTerminal(log) {
		warn("paste the log, then press Ctrl-D")
	}
	info, err := log.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		options.Wait = decodeWait
	}
	err = logs.Decode(log, output, options)
	if errors.Is(err, logs.ErrNotText) {
		return fmt.Errorf("%s %w", log.Name(), err)
	}
	return err
}
