// Command packaging builds the release: an archive for each system, and a Debian
// package for each Linux one. `make dist` runs it, at the top of the checkout.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cli"
)

// target is a system to build for.
type target struct {
	name, goos, goarch string
	// debian is nfpm's name for the CPU, or empty if there is no package.
	debian string
}

var targets = []target{
	{"linux-amd64", "linux", "amd64", "amd64"},
	{"linux-386", "linux", "386", "386"},
	{"linux-armv5", "linux", "arm", "arm5"},
	{"linux-arm64", "linux", "arm64", "arm64"},
	{"linux-riscv64", "linux", "riscv64", "riscv64"},
	{"linux-mips", "linux", "mips", "mips"},
	{"linux-mipsle", "linux", "mipsle", "mipsle"},
	{"windows-amd64", "windows", "amd64", ""},
	{"macos-amd64", "darwin", "amd64", ""},
	{"macos-arm64", "darwin", "arm64", ""},
}

func main() {
	out := flag.String("out", "dist", "write to this `folder`")
	nfpm := flag.String("nfpm", "build/tools/nfpm", "the `path` of nfpm")
	flag.Parse()
	log.SetFlags(0)
	if err := release(*out, *nfpm, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// release builds the named targets, or all of them.
func release(out, nfpm string, names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(targets, func(t target) bool { return t.name == name }) {
			return fmt.Errorf("there is no target %s; docs/install.md lists them", name)
		}
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, t := range targets {
		if len(names) == 0 || slices.Contains(names, t.name) {
			log.Print("building ", t.name)
			if err := t.release(out, nfpm); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return writeChecksums(out)
}

func (t target) release(out, nfpm string) error {
	stage, err := os.MkdirTemp("", "backtrail-dist")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	name := "backtrail-" + cli.Release + "-" + t.name
	root := filepath.Join(stage, name)
	if err := t.stage(root); err != nil {
		return err
	}
	if t.goos == "windows" {
		err = writeZip(filepath.Join(out, name+".zip"), os.DirFS(stage))
	} else {
		err = writeTar(filepath.Join(out, name+".tar.gz"), os.DirFS(stage))
	}
	if err != nil || t.debian == "" {
		return err
	}
	env := []string{"STAGE=" + root, "ARCH=" + t.debian, "VERSION=" + cli.Release}
	_, err = output(env, nfpm, "package", "--config", "packaging/nfpm/nfpm.yaml", "--packager", "deb", "--target", out)
	return err
}

// stage fills a folder with what the archive holds.
func (t target) stage(root string) error {
	if _, err := t.goTool("build", "-trimpath", "-ldflags=-w", "-o", root+"/", "./cmd/backtrail"); err != nil {
		return err
	}
	notices, err := t.notices()
	if err != nil {
		return err
	}
	_, err = output(nil, "cp", "-R", "LICENSE", "README.md", "docs", "examples", root)
	return errors.Join(err, os.WriteFile(filepath.Join(root, "NOTICES"), notices, 0o644),
		writeManPages(filepath.Join(root, "man")), writeCompletions(filepath.Join(root, "completions")))
}

func (t target) goTool(args ...string) (string, error) {
	return output([]string{"CGO_ENABLED=0", "GOARM=5", "GOMIPS=softfloat", "GOOS=" + t.goos, "GOARCH=" + t.goarch}, "go", args...)
}

func output(env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), env...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(text)), nil
}

// writeChecksums writes the list that `sha256sum -c` reads.
func writeChecksums(out string) error {
	paths, err := filepath.Glob(filepath.Join(out, "backtrail*"))
	if err != nil {
		return err
	}
	var list []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(data), filepath.Base(path))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), list, 0o644)
}
