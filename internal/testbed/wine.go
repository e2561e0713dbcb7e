package testbed

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// wineEnv keeps Wine quiet, off the screen, out of the home folder and off the
// network, where it would look for Mono and Gecko.
func wineEnv() []string {
	return []string{
		"WINEPREFIX=" + Root("build", "wine"), "WINEDEBUG=-all", "DISPLAY=",
		"WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
	}
}

// wineCommand turns address randomization off. Debian's Wine has no preloader, so about one
// process in 3,000 would get its heap where Windows keeps its shared page, and fail to start.
func wineCommand(args ...string) []string {
	return append([]string{"setarch", "--addr-no-randomize", "wine"}, args...)
}

// keeper is the input of a shell that keeps Wine's server and services up. When the
// test process ends, the pipe closes and they all leave by themselves.
var keeper struct {
	sync.Mutex
	input io.Writer
}

// Wine returns the command that runs a Windows program. The first use makes a prefix under build/.
func Wine(t testing.TB, args ...string) Command {
	t.Helper()
	Need(t, "setarch", "wine", "/usr/lib/wine/wine64", "/usr/lib/wine/wine")
	keeper.Lock()
	defer keeper.Unlock()
	if keeper.input == nil {
		makePrefix(t)
		keeper.input = startKeeper(t)
	}
	return Command{Args: wineCommand(args...), Env: wineEnv()}
}

// WinePath returns an absolute path as a Windows program must write it.
func WinePath(path string) string { return "Z:" + strings.ReplaceAll(path, "/", `\`) }

func makePrefix(t testing.TB) {
	t.Helper()
	const script = `[ -e "$WINEPREFIX/ready" ] || {
	rm -rf "$WINEPREFIX" && "$@" >/dev/null 2>&1 && wineserver --wait && touch "$WINEPREFIX/ready"
}`
	lock := Write(t, Root("build", "wine.lock"), "")
	Command{Args: append([]string{"flock", "--close", lock, "sh", "-c", script, "sh"}, wineCommand("wineboot", "--init")...), Env: wineEnv()}.Output(t)
	system := Root("build", "wine", "drive_c", "windows", "system32")
	buildOnce(t, MinGWX64.Triple, Root("examples", "wine-prng.c"), filepath.Join(system, "bcryptprimitives.dll"), "-shared", "-ladvapi32")
}

// startKeeper starts the services, which would otherwise inherit the pipes of the
// first test's command and hold them open.
func startKeeper(t testing.TB) io.Writer {
	t.Helper()
	args := wineCommand("cmd")
	shell := exec.Command(args[0], args[1:]...)
	shell.Dir, shell.Env = Root("build"), append(os.Environ(), wineEnv()...)
	input, inputErr := shell.StdinPipe()
	output, outputErr := shell.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, shell.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(output).ReadString('>'); err != nil {
		t.Fatalf("Wine's shell gave no prompt: %v; remove build/wine and try again", err)
	}
	return input
}
