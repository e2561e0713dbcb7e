// Package emulator runs a program under QEMU's user mode, and controls it through the stub for gdb.
// It uses none of the product, so that any package's tests can use it.
package emulator

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The program's memory is at a known place in QEMU's own.
const (
	guestBase = 1 << 44
	guestSize = 1 << 40
)

// Program is a stopped program.
type Program struct {
	t      testing.TB
	conn   net.Conn
	in     *bufio.Reader
	pid    int
	memory *os.File
	// stopped is the ID of the thread that stopped last.
	stopped string
}

// Start loads a program. command is the emulator, its flags, and then the program's own arguments.
func Start(t testing.TB, command ...string) *Program {
	t.Helper()
	socket := filepath.Join(t.TempDir(), "s")
	qemu := exec.CommandContext(t.Context(), command[0], append([]string{"-g", socket, "-B", fmt.Sprint(uint64(guestBase))}, command[1:]...)...)
	qemu.Env, qemu.Dir = []string{}, filepath.Dir(socket)
	if err := qemu.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = qemu.Wait() })
	conn, err := net.Dial("unix", socket)
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); conn, err = net.Dial("unix", socket) {
		time.Sleep(5 * time.Millisecond)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	p := &Program{t: t, conn: conn, in: bufio.NewReader(conn), pid: qemu.Process.Pid}
	if p.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", p.pid)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.memory.Close() })
	return p
}

// Read returns some of the program's memory, or nil.
func (p *Program) Read(address, size uint64) []byte {
	data := make([]byte, size)
	if _, err := p.memory.ReadAt(data, guestBase+int64(address)); err != nil || address >= guestSize {
		return nil
	}
	return data
}

// Mapping is some of the program's readable memory. QEMU maps nothing as executable.
type Mapping struct {
	Start, End, Offset uint64
	Writable           bool
	Path               string
}

// Mappings returns the program's readable memory.
func (p *Program) Mappings() (mappings []Mapping) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.pid))
	if err != nil {
		p.t.Fatal(err)
	}
	for line := range strings.Lines(string(maps)) {
		var m Mapping
		var access, unused string
		// Anonymous memory has no path, which ends the scan early.
		_, _ = fmt.Sscanf(line, "%x-%x %s %x %s %s %s", &m.Start, &m.End, &access, &m.Offset, &unused, &unused, &m.Path)
		if m.Start-guestBase < guestSize && access[0] == 'r' {
			m.Start, m.End, m.Writable = m.Start-guestBase, m.End-guestBase, access[1] == 'w'
			mappings = append(mappings, m)
		}
	}
	return mappings
}
