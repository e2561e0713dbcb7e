package cli

import (
	"runtime"
	"runtime/debug"
)

// Release is this release's number, which also names the packages.
const Release = "0.1.0"

// version returns the release, and what tells one build of it from another.
func version() string {
	var commit string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = ", commit " + setting.Value[:min(12, len(setting.Value))]
			}
		}
	}
	return Release + " (" + runtime.GOOS + "/" + runtime.GOARCH + commit + ")"
}
