package testbed

import (
	"runtime"
	"sync"
	"testing"
)

var built struct {
	sync.Mutex
	paths map[string]bool
}

// BinaryFor builds backtrail for a system, under build/test, and returns its path.
func BinaryFor(t testing.TB, goos, goarch string) string {
	t.Helper()
	Long(t)
	path := Root("build", "test", goos+"-"+goarch, "backtrail"+map[string]string{"windows": ".exe"}[goos])
	built.Lock()
	defer built.Unlock()
	if !built.paths[path] {
		// Test packages run side by side; go build leaves a current binary alone. With git's state in it, a stray file would outdate it.
		Write(t, path+".lock", "")
		Command{
			Args: []string{"flock", path + ".lock", "go", "build", "-buildvcs=false", "-o", path, "./cmd/backtrail"},
			Dir:  Root(),
			Env:  []string{"CGO_ENABLED=0", "GOARM=5", "GOMIPS=softfloat", "GOOS=" + goos, "GOARCH=" + goarch},
		}.Output(t)
		if built.paths == nil {
			built.paths = map[string]bool{}
		}
		built.paths[path] = true
	}
	return path
}

// Binary builds backtrail for this machine, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	return BinaryFor(t, runtime.GOOS, runtime.GOARCH)
}

// Backtrail returns the command that runs backtrail with some arguments.
func Backtrail(t testing.TB, args ...string) Command {
	t.Helper()
	return Command{Args: append([]string{Binary(t)}, args...)}
}
