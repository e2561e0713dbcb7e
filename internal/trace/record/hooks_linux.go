package record

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	cruntime "github.com/backtrail/backtrail/runtime"
)

// fingerprint is in each library of hooks, and says which source that was compiled from.
func fingerprint() string {
	return fmt.Sprintf("%s%x", hooksPrefix, sha256.Sum256(cruntime.TraceSource()))
}

func hooksSource() []byte {
	return fmt.Appendf(cruntime.TraceSource(), "const char btt_fingerprint[] = %q;\n", fingerprint())
}

// BuildHooks returns the library of hooks for whichever CPU $CC or cc compiles for, and that CPU's name.
func BuildHooks() (library []byte, arch string, err error) {
	dir, err := os.MkdirTemp("", "backtrail-")
	if err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(dir)
	compiler, object := compilers(program{arch: hostArch})[0], filepath.Join(dir, "empty.o")
	if output, err := exec.Command(compiler[0], slices.Concat(compiler[1:], []string{"-c", "-x", "c", os.DevNull, "-o", object})...).CombinedOutput(); err != nil {
		return nil, "", fmt.Errorf("cannot compile with %s (%w); set CC to a C compiler for the other machine\n%s", strings.Join(compiler, " "), err, output)
	}
	target, source := inspect(object), hooksSource()
	b, _ := newBuild(slices.Concat(compiler, variants(target)[0]), dir, source, target)
	path, err := b.run(source, target)
	if err != nil {
		return nil, "", err
	}
	library, err = os.ReadFile(path)
	return library, target.arch, err
}

// adoptHooks copies a library that the user gave into a folder from which it can be preloaded.
func adoptHooks(given, dir string, p program) (string, error) {
	library, err := os.ReadFile(given)
	switch {
	case err != nil:
		return "", err
	case !bytes.Contains(library, []byte(fingerprint())):
		return "", fmt.Errorf("%s was not written by `backtrail trace hooks` of this release", given)
	case inspect(given).arch != p.arch:
		return "", fmt.Errorf("%s is for %s, not %s; write it with CC set to a compiler for this machine", given, inspect(given).arch, p.arch)
	}
	sum := sha256.Sum256(library)
	b := build{stem: filepath.Join(dir, fmt.Sprintf("%s%x", hooksPrefix, sum[:8]))}
	if path := b.cached(); path != "" {
		return path, nil
	}
	return b.install(func(path string) error { return os.WriteFile(path, library, 0o600) })
}
