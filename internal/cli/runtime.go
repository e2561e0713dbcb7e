package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	cruntime "github.com/backtrail/backtrail/runtime"
)

func newRuntimeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "runtime DIR",
		Short: "Write the C runtime, which lets a program report its own stack",
		Long: `Write backtrail.h and backtrail.c into DIR, replacing earlier copies.

They need only the C library, and build as C99 or C++ for Linux and Windows.
A program that links them can report its own crashes, print its stack from
anywhere, and record its calls. Built as a shared library, they can be preloaded
into a program that was not changed.

Also write backtrail_fault.c, a fault handler for Cortex-M firmware that stands
alone. It prints a dump for "backtrail decode" through your backtrail_putc(char).`,
		Example: `  backtrail runtime third_party
  cc -g app.c third_party/backtrail.c -pthread -o app

  cc -O2 -shared -fPIC -DBACKTRAIL_PRELOAD third_party/backtrail.c -pthread -o libbacktrail.so
  LD_PRELOAD=./libbacktrail.so ./app 2>&1 | backtrail decode`,
		Args: cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if err := cruntime.Write(args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "wrote %s and %s, and for Cortex-M firmware %s\n",
				filepath.Join(args[0], cruntime.HeaderName), filepath.Join(args[0], cruntime.SourceName), filepath.Join(args[0], cruntime.FaultName))
			return err
		}),
	}
}
