//go:build linux

package process

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/testbed"
)

// terminal is an interactive bash on a pseudo-terminal that echoes nothing.
type terminal struct {
	t      *testing.T
	master *os.File
	screen *bufio.Reader
}

func openTerminal(t *testing.T) *terminal {
	t.Helper()
	testbed.Need(t, "bash")
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(t, err)
	must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(t, err)
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	must(t, err)
	modes.Lflag = modes.Lflag&^unix.ECHO | unix.NOFLSH
	must(t, unix.IoctlSetTermios(fd, unix.TCSETS, modes))
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer slave.Close()

	shell := exec.Command("bash", "--norc", "--noediting", "+o", "history", "-i")
	shell.Env = append(os.Environ(), "PS1=", "LC_ALL=C")
	shell.Stdin, shell.Stdout, shell.Stderr = slave, slave, slave
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(t, shell.Start())
	master := os.NewFile(uintptr(fd), "terminal")
	t.Cleanup(func() {
		master.Close()
		_ = shell.Wait()
	})
	return &terminal{t, master, bufio.NewReader(deadlineReader{master})}
}

// enter types some keys, and checks that the next lines that are not blank hold the given texts.
func (term *terminal) enter(keys string, want ...string) {
	term.t.Helper()
	_, err := term.master.WriteString(keys)
	must(term.t, err)
	for len(want) > 0 {
		line, err := term.screen.ReadString('\n')
		if line = strings.TrimSpace(line); err != nil || line != "" && !strings.Contains(line, want[0]) {
			term.t.Fatalf("after %q the terminal shows %q (%v), want %q", keys, line, err, want[0])
		} else if line != "" {
			want = want[1:]
		}
	}
}

func TestJobControl(t *testing.T) {
	const ctrlC, ctrlZ, ctrlBackslash = "\x03", "\x1a", "\x1c"
	run := testbed.Binary(t) + " run -- "
	subject := buildSubject(t, testbed.GCC)
	term := openTerminal(t)

	term.enter(run+subject+" names_signals\n", "")
	term.enter(ctrlC, "02")
	term.enter(ctrlBackslash, "03")
	term.enter(ctrlZ, "20", "Stopped")
	term.enter("fg\n", "names_signals", "18")
	term.enter(ctrlZ, "Stopped")
	term.enter("fg\n", "names_signals", "18")
	term.enter("\n", "done")
	term.enter("echo status $?\n", "status 0")

	// A program that stops itself, and then one that Ctrl-C ends.
	term.enter(run+"sh -c 'kill -STOP $$; echo awake; exec cat'\n", "Stopped")
	term.enter("PS1='status $?\\n'; fg; echo went on\n", "kill -STOP", "awake")
	term.enter("typed\n", "typed")
	term.enter(ctrlC, "status 130")
}
