package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/backtrail/backtrail/internal/addr2line"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
)

// calledAsAddr2line reports whether the program was started through a link such as arm-none-eabi-addr2line.
func calledAsAddr2line(program string) bool {
	name := strings.TrimSuffix(filepath.Base(program), ".exe")
	return name == "addr2line" || strings.HasSuffix(name, "-addr2line")
}

type addr2lineFlags struct {
	symbolFlags
	addr2line.Options
	style   string
	version bool
}

func newAddr2lineCommand() *cobra.Command {
	var flags addr2lineFlags
	cmd := &cobra.Command{
		Use:   "addr2line [flags] [ADDRESS...]",
		Short: "Turn addresses into files and lines, as GNU addr2line does",
		Long: `Turn addresses into files and lines, with the flags and output of GNU addr2line.

An address is hexadecimal, or SYMBOL+OFFSET. With none given, each line of standard
input is answered as it arrives. The file is a.out unless -e or --map names one.
@FILE stands for the arguments in FILE.

Called through a link named addr2line or *-addr2line, backtrail runs this command.`,
		Example: `  backtrail addr2line -e server -fiCp 0x1160 parse+0x1d
  backtrail addr2line -e driver.ko -j .text.unlikely -f 0x2c
  backtrail addr2line --map firmware.map -f < addresses.txt`,
		// @FILE has to be expanded before the flags are read.
		DisableFlagParsing: true,
		RunE:               action(flags.run),
	}
	flags.register(cmd)
	return cmd
}

func (f *addr2lineFlags) register(cmd *cobra.Command) {
	f.symbolFlags.register(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.Addresses, "addresses", "a", false, "show each address before its answer")
	flags.BoolVarP(&f.Functions, "functions", "f", false, "show function names")
	flags.BoolVarP(&f.Inlines, "inlines", "i", false, "also show the functions that the code was inlined into")
	flags.BoolVarP(&f.Pretty, "pretty-print", "p", false, "put each function and its place on one line")
	flags.BoolVarP(&f.Basenames, "basenames", "s", false, "leave out the folders of source files")
	flags.StringVarP(&f.Section, "section", "j", "", "count addresses from the start of the section `NAME`")
	flags.StringVarP(&f.style, "demangle", "C", "none", "demangle names; the `STYLE` is detected")
	flags.Lookup("demangle").NoOptDefVal, flags.Lookup("demangle").DefValue = "auto", ""
	flags.StringP("target", "b", "", "ignored: the file's `FORMAT` is detected")
	flags.BoolP("recurse-limit", "R", false, "ignored: names are always demangled within limits")
	flags.BoolP("no-recurse-limit", "r", false, "ignored")
	flags.BoolVarP(&f.version, "version", "v", false, "print the version")
	flags.BoolVarP(&f.version, "Version", "V", false, "")
	flags.Lookup("Version").Hidden = true
	flags.SetNormalizeFunc(completeFlag)
}

// completeFlag accepts the start of one of GNU's long flags, as getopt_long does.
func completeFlag(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	matches := slices.DeleteFunc([]string{
		"addresses", "basenames", "demangle", "exe", "functions", "help", "inlines", "no-recurse-limit", "no-recursion-limit",
		"pretty-print", "recurse-limit", "recursion-limit", "section", "target", "version",
	}, func(flag string) bool { return !strings.HasPrefix(flag, name) })
	if len(matches) > 0 {
		name = strings.Replace(matches[0], "recursion", "recurse", 1)
	}
	return pflag.NormalizedName(name)
}

func (f *addr2lineFlags) run(cmd *cobra.Command, args []string) error {
	args, err := addr2line.ExpandArguments(args)
	if err == nil {
		err = cmd.Flags().Parse(args)
	}
	switch help, _ := cmd.Flags().GetBool("help"); {
	case err != nil:
		return usageError("%w", err)
	case help:
		return cmd.Help()
	case f.version:
		_, err := fmt.Println(strings.TrimSpace("backtrail addr2line " + cmd.Root().Version))
		return err
	case !slices.Contains([]string{"none", "auto", "gnu-v3", "rust", "java", "gnat", "dlang"}, f.style):
		return usageError("unknown demangling style %q; leave it out, and it is detected", f.style)
	}
	f.Demangle, f.Terminal = f.style != "none", terminal.IsTerminal(os.Stdout)
	if len(f.options.SourceMap) > 0 {
		f.Path = source.Map(f.options.SourceMap).Path
	}
	delayCollection(30)
	return f.withImage(cmd, func(image *module.Image) error {
		translator, err := addr2line.New(image, f.Options)
		if err != nil {
			return err
		}
		if addresses := cmd.Flags().Args(); len(addresses) > 0 {
			return translator.Answer(os.Stdout, addresses)
		}
		return translator.Serve(os.Stdout, os.Stdin)
	})
}
