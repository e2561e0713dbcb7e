package record

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cache"
	cruntime "github.com/backtrail/backtrail/runtime"
)

// preload is the library of hooks that a program is given, or why there is none.
type preload struct {
	path string
	// temporary is its folder, if it could not be cached.
	temporary string
	err       error
}

func (p preload) remove() error { return os.RemoveAll(p.temporary) }

// compilers lists the commands that may be able to build for a program, the likeliest first.
func compilers(p program) [][]string {
	var commands [][]string
	if own := strings.Fields(os.Getenv("CC")); len(own) > 0 {
		commands = append(commands, own)
	}
	if p.arch == runtime.GOARCH {
		return append(commands, []string{"cc"}, []string{"gcc"}, []string{"clang"})
	}
	switch p.arch {
	case "386":
		return append(commands, []string{"cc", "-m32"}, []string{"i686-linux-gnu-gcc"})
	case "arm":
		return append(commands, []string{"arm-linux-gnueabihf-gcc"})
	}
	return append(commands, []string{"cc"})
}

// buildPreload compiles the hooks, unless an earlier run has.
func buildPreload(p program) preload {
	var result preload
	// musl has no hooks, so the program has the runtime, and its loader would refuse a library for glibc.
	if p.musl && !p.importsHooks {
		return result
	}
	dir := cache.Dir("preload")
	if !canPreloadFrom(dir) {
		if dir, result.err = os.MkdirTemp("", "backtrail-"); result.err != nil {
			return result
		}
		if result.temporary = dir; !canPreloadFrom(dir) {
			result.err = fmt.Errorf("a library cannot be preloaded from %s; set TMPDIR to a folder that allows programs to run, with no space or colon in its name", filepath.Dir(dir))
			return result
		}
	}
	source := cruntime.TraceSource()
	var candidates []build
	for _, command := range compilers(p) {
		if b, ok := newBuild(command, dir, source, p); ok {
			if _, err := os.Stat(b.library); err == nil {
				result.path = b.library
				return result
			}
			candidates = append(candidates, b)
		}
	}
	var failure error
	for _, b := range candidates {
		err := b.run(source, p)
		if err == nil {
			result.path = b.library
			return result
		}
		failure = cmp.Or(failure, err)
	}
	result.err = fmt.Errorf("the hooks could not be compiled; set CC to the program's compiler, or link the runtime that `backtrail runtime DIR` writes: %w",
		cmp.Or(failure, errors.New("no C compiler was found")))
	return result
}

// canPreloadFrom reports whether we, and nobody else, can write to a folder, and
// the loader would take a library from it.
func canPreloadFrom(dir string) bool {
	var system unix.Statfs_t
	var status unix.Stat_t
	return filepath.IsAbs(dir) && !strings.ContainsAny(dir, " :$") && unix.Access(dir, unix.W_OK) == nil &&
		unix.Stat(dir, &status) == nil && int(status.Uid) == os.Geteuid() && status.Mode&0o022 == 0 &&
		unix.Statfs(dir, &system) == nil && system.Flags&unix.ST_NOEXEC == 0
}

type build struct {
	command []string
	library string
}

// newBuild names the library after all that goes into it. It reports whether the compiler exists.
func newBuild(command []string, dir string, source []byte, p program) (build, bool) {
	path, _ := exec.LookPath(command[0])
	compiler, err := os.Stat(path)
	if err != nil {
		return build{}, false
	}
	command = slices.Concat(command, []string{"-O2", "-pipe", "-shared", "-fPIC", "-pthread", "-x", "c", "-", "-ldl"})
	sum := sha256.Sum256(fmt.Append(slices.Clip(source), path, command, compiler.Size(), compiler.ModTime().Unix(), p.arch))
	return build{command, filepath.Join(dir, fmt.Sprintf("backtrail-hooks-%x.so", sum[:8]))}, true
}

// run compiles to a file of its own, so that no other run sees half a library.
func (b build) run(source []byte, p program) error {
	file, err := os.CreateTemp(filepath.Dir(b.library), "building-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := file.Close(); err != nil {
		return err
	}
	compile := exec.Command(b.command[0], append(b.command[1:], "-o", file.Name())...)
	compile.Stdin = bytes.NewReader(source)
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", b.command[0], err, output[:min(len(output), 1000)])
	}
	if inspect(file.Name()).arch != p.arch {
		return fmt.Errorf("%s does not build for %s", b.command[0], p.arch)
	}
	return os.Rename(file.Name(), b.library)
}
