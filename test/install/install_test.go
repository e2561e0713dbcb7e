// Package install checks that backtrail works once it has left the checkout.
package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/cli"
	"github.com/backtrail/backtrail/internal/testbed"
)

// checkMainJob has an installed binary explain a crash, in a folder of its own and with an empty environment.
func checkMainJob(t *testing.T, backtrail string) {
	t.Helper()
	dir := t.TempDir()
	source := testbed.Write(t, filepath.Join(dir, "crash.c"), "int main(void) {\n    *(volatile int *)0 = 1;\n}\n")
	result := testbed.Command{Args: []string{"env", "-i", backtrail, "run", testbed.GCC.Build(t, source, "-g")}, Dir: dir}.Run(t)
	if result.Status != 139 || !strings.Contains(result.Stderr, "wrote through a null pointer") || !strings.Contains(result.Stderr, "crash.c:2") {
		t.Errorf("status %d:\n%s", result.Status, result.Stderr)
	}
	if got := testbed.Output(t, backtrail, "--version"); !strings.HasPrefix(got, "backtrail version "+cli.Release+" (linux/") {
		t.Errorf("the version is %q", got)
	}
	// This needs the symbol table, which a release must keep.
	ignored := testbed.Output(t, "sh", "-c", `trap "" PIPE; "$0" run sh -c 'kill -PIPE $$; echo ignored'`, backtrail)
	if ignored != "ignored\n" {
		t.Errorf("an ignored signal was not passed on as ignored: %q", ignored)
	}
}

// checkExamples has an installed binary explain the C++ crash and the deadlock among the examples that came with it.
func checkExamples(t *testing.T, backtrail, examples string) {
	t.Helper()
	for source, want := range map[string]string{
		"config.cpp": `crashed in Config::limit (config.cpp:10): nothing caught std::out_of_range: "map::at"`,
		"bank.cpp":   "at bank.cpp:18  waits for mutex `savings.lock`",
	} {
		program := testbed.GCC.Build(t, filepath.Join(examples, source), "-g")
		result := testbed.Command{Args: []string{"env", "-i", backtrail, "run", "--timeout", "3s", program}, Dir: t.TempDir()}.Run(t)
		if !strings.Contains(result.Stderr, want) {
			t.Errorf("the report lacks %q:\n%s", want, result.Stderr)
		}
	}
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			eachCommand(child, visit)
		}
	}
}

func TestPackages(t *testing.T) {
	testbed.Need(t, "dpkg-deb", testbed.Root("build", "tools", "nfpm"))
	dist := t.TempDir()
	testbed.Command{Args: []string{"go", "run", "./packaging", "-out", dist, "linux-amd64"}, Dir: testbed.Root()}.Output(t)
	testbed.Command{Args: []string{"sha256sum", "-c", "SHA256SUMS"}, Dir: dist}.Output(t)

	t.Run("deb", func(t *testing.T) {
		root := t.TempDir()
		testbed.Output(t, "dpkg-deb", "-x", filepath.Join(dist, "backtrail_"+cli.Release+"_amd64.deb"), root)
		checkMainJob(t, filepath.Join(root, "usr/bin/backtrail"))
		checkExamples(t, filepath.Join(root, "usr/bin/backtrail"), filepath.Join(root, "usr/share/doc/backtrail/examples"))
		holds := func(path, want string) {
			t.Helper()
			if text := testbed.Output(t, "zcat", "-f", filepath.Join(root, "usr/share", path)); !strings.Contains(text, want) {
				t.Errorf("%s lacks %q", path, want)
			}
		}
		holds("doc/backtrail/copyright", "MIT License")
		holds("doc/backtrail/NOTICES", "github.com/spf13/cobra")
		holds("doc/backtrail/NOTICES", "The Go Authors")
		holds("doc/backtrail/docs/running.md", "--timeout")
		holds("bash-completion/completions/backtrail", "complete ")
		holds("zsh/vendor-completions/_backtrail", "#compdef backtrail")
		holds("fish/vendor_completions.d/backtrail.fish", "complete -c backtrail")
		eachCommand(cli.NewRoot(), func(cmd *cobra.Command) {
			holds("man/man1/"+strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1.gz", ".SH EXAMPLE")
		})
	})
	t.Run("archive", func(t *testing.T) {
		name, root := "backtrail-"+cli.Release+"-linux-amd64", t.TempDir()
		testbed.Output(t, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"), "-C", root)
		checkMainJob(t, filepath.Join(root, name, "backtrail"))
	})
}

func TestInstallFromAGitURL(t *testing.T) {
	testbed.Need(t, "git", testbed.Root(".git"))
	clone, bin := filepath.Join(t.TempDir(), "backtrail"), t.TempDir()
	testbed.Output(t, "git", "clone", "--quiet", "--depth=1", "file://"+testbed.Root(), clone)
	testbed.Command{
		Args: []string{"go", "install", "-trimpath", "./cmd/backtrail"}, Dir: clone, Env: []string{"CGO_ENABLED=0", "GOBIN=" + bin},
	}.Output(t)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	checkMainJob(t, filepath.Join(bin, "backtrail"))
}

func TestEveryCommandHasExamples(t *testing.T) {
	eachCommand(cli.NewRoot(), func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, "backtrail ") {
			t.Errorf("the help of `%s` has no example", cmd.CommandPath())
		}
	})
}
