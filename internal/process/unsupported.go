//go:build !linux && !windows

package process

import (
	"context"
	"fmt"
	"runtime"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
)

type stepper any

var errUnsupported = fmt.Errorf("running programs can be watched on Linux and Windows, not on %s/%s; `backtrail core` and `backtrail decode` work here",
	runtime.GOOS, runtime.GOARCH)

func run(context.Context, string, *Command) (Exit, error) { return Exit{}, errUnsupported }

func attach(context.Context, int, *locate.Finder) (*snapshot.Snapshot, error) {
	return nil, errUnsupported
}
