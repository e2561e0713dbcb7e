package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/where"
)

func newWhereCommand() *cobra.Command {
	var flags symbolFlags
	var color colorFlag
	cmd := &cobra.Command{
		Use:   "where [flags] ADDRESS | FUNCTION | FILE:LINE",
		Short: "Show the code range, inlined calls and source of an address, function or line",
		Long: `Show the code range, the chain of inlined calls and the source of an address,
a function or a line. Every copy is listed, the inlined ones too.

An address is hexadecimal, as in the file and not as in a running program, or
FUNCTION+OFFSET. A C++ function needs no namespace or parameters, and a file no
folder. The program is a.out unless -e or --map names one.`,
		Example: `  backtrail where -e server 0x1160
  backtrail where -e server Table::insert
  backtrail where -e server table.c:33`,
		Args: cobra.MinimumNArgs(1),
		RunE: action(func(cmd *cobra.Command, questions []string) error {
			return flags.withImage(cmd, func(image *module.Image) error {
				var places []where.Place
				for _, question := range questions {
					found, err := where.Find(image, question)
					if err != nil {
						return err
					}
					places = append(places, found...)
				}
				return where.Printer{Image: image, Sources: flags.options.SourceMap, Palette: color.palette(os.Stdout), Full: flags.full}.Print(os.Stdout, places)
			})
		}),
	}
	flags.register(cmd)
	color.register(cmd)
	flags.registerFull(cmd)
	return cmd
}
