// Command backtrail tells how a native program got to where it is.
package main

import (
	"os"

	"github.com/backtrail/backtrail/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
