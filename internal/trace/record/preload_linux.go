package record

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// hooksPrefix starts the name of the library of hooks.
const hooksPrefix = "backtrail-hooks-"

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
	if p.arch == hostArch {
		return append(commands, []string{"cc"}, []string{"gcc"}, []string{"clang"})
	}
	if arch := cpus.Named(p.arch); arch != nil && arch.Linux.Compilers != nil {
		return append(commands, arch.Linux.Compilers...)
	}
	return append(commands, []string{"cc"})
}

// preloadFor returns the hooks that suit a program.
func (r *Recorder) preloadFor(p program) preload {
	// musl has no hooks, so the program has the runtime, and its loader would refuse a library for glibc.
	if p.musl && !p.importsHooks {
		return preload{}
	}
	if _, ok := r.preloads[p.arch]; !ok {
		r.preloads[p.arch] = buildPreload(p, r.options.Hooks)
	}
	return r.preloads[p.arch]
}

// buildPreload compiles the hooks, unless an earlier run has or the user gives them.
func buildPreload(p program, given string) preload {
	var result preload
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
	if given != "" {
		result.path, result.err = adoptHooks(given, dir, p)
		return result
	}
	source := hooksSource()
	var candidates []build
	for _, command := range compilers(p) {
		for _, flags := range variants(p) {
			if b, ok := newBuild(slices.Concat(command, flags), dir, source, p); ok {
				if result.path = b.cached(); result.path != "" {
					return result
				}
				candidates = append(candidates, b)
			}
		}
	}
	var failure error
	for _, b := range candidates {
		var err error
		if result.path, err = b.run(source, p); err == nil {
			return result
		}
		failure = cmp.Or(failure, err)
	}
	result.err = fmt.Errorf("the hooks could not be compiled: %w. Set CC to the program's compiler; or run `backtrail trace hooks` "+
		"where there is one, and give its file with --hooks; or link the runtime that `backtrail runtime DIR` writes",
		cmp.Or(failure, errors.New("no C compiler was found")))
	return result
}

// variants returns the flags to try. A compiler that is too old to build the part that patches can still serve a program with hooks.
func variants(p program) [][]string {
	if p.patching() == nil {
		return [][]string{nil}
	}
	// Binding at once keeps the loader's resolver out of the hooks.
	flags := [][]string{append([]string{"-DBTT_PATCHING", "-Wl,-z,now"}, p.patching().CompilerFlags...)}
	if p.importsHooks {
		flags = append(flags, nil)
	}
	return flags
}

// canPreloadFrom reports whether a folder is private, and the loader would take a library from it.
func canPreloadFrom(dir string) bool {
	var system unix.Statfs_t
	return isPrivate(dir) && !strings.ContainsAny(dir, " :$") && unix.Statfs(dir, &system) == nil && system.Flags&unix.ST_NOEXEC == 0
}

// isPrivate reports whether we, and nobody else, can write to a folder.
func isPrivate(dir string) bool {
	var status unix.Stat_t
	return filepath.IsAbs(dir) && unix.Access(dir, unix.W_OK) == nil &&
		unix.Stat(dir, &status) == nil && int(status.Uid) == os.Geteuid() && status.Mode&0o022 == 0
}

type build struct {
	command []string
	// stem starts the library's path. A checksum of its bytes ends that.
	stem string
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
	return build{command, filepath.Join(dir, fmt.Sprintf("%s%x", hooksPrefix, sum[:8]))}, true
}

// pathFor returns the path that a file should have, to be taken for a sound library.
func (b build) pathFor(file string) string {
	contents, _ := os.ReadFile(file) // One that cannot be read is as good as damaged.
	return fmt.Sprintf("%s%08x.so", b.stem, crc32.ChecksumIEEE(contents))
}

// cached returns the library that an earlier run built, or "". It removes any that is damaged.
func (b build) cached() string {
	entries, _ := os.ReadDir(filepath.Dir(b.stem))
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(b.stem), entry.Name())
		if !strings.HasPrefix(path, b.stem) {
			continue
		}
		if entry.Type().IsRegular() && b.pathFor(path) == path {
			return path
		}
		_ = os.RemoveAll(path) // If it stays, the new library replaces it or has another name.
	}
	return ""
}

func (b build) run(source []byte, p program) (library string, err error) {
	return b.install(func(path string) error {
		compile := exec.Command(b.command[0], append(b.command[1:], "-o", path)...)
		compile.Stdin = bytes.NewReader(source)
		if output, err := compile.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", b.command[0], err, output[:min(len(output), 1000)])
		}
		if inspect(path).arch != p.arch {
			return fmt.Errorf("%s does not build for %s", b.command[0], p.arch)
		}
		return nil
	})
}

// install has the library written to a file of its own, so that no other run sees half of it.
func (b build) install(write func(path string) error) (library string, err error) {
	file, err := os.CreateTemp(filepath.Dir(b.stem), "building-*")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(file.Close(), write(file.Name())); err != nil {
		return "", err
	}
	library = b.pathFor(file.Name())
	if err := os.Rename(file.Name(), library); err != nil {
		return "", err
	}
	return library, nil
}
