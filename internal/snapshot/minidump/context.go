package minidump

import (
	"fmt"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

func (r *reader) readContext() {
	if r.file.Time != 0 {
		r.Context.Time = time.Unix(int64(r.file.Time), 0)
	}
	r.Context.CommandLine = snapshot.JoinArguments(string(r.file.Stream(minidump.LinuxCommandLine)))
	version, words := r.file.Version, strings.Fields(r.file.ServicePack)
	switch {
	case r.System == system.Windows && version[0] != 0:
		r.Context.Release = strings.TrimSpace(fmt.Sprintf("Windows %d.%d.%d %s", version[0], version[1], version[2], r.file.ServicePack))
	case len(words) > 1 && words[0] == "Linux":
		// Breakpad puts the words of uname there.
		r.Context.Release = words[0] + " " + words[1]
	case version[0] != 0:
		r.Context.Release = fmt.Sprintf("Linux %d.%d.%d", version[0], version[1], version[2])
	}
}
