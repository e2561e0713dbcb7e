package emulator

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"
)

// StartMachine boots a whole machine, and stops it at its first instruction. command is QEMU and its flags.
func StartMachine(t testing.TB, command ...string) *Program {
	t.Helper()
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	qemu := exec.CommandContext(t.Context(), command[0], append(command[1:len(command):len(command)], "-S", "-chardev", "socket,id=stub,path="+socket, "-gdb", "chardev:stub")...)
	if err := qemu.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = qemu.Wait()
		listener.Close()
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	conn, err := listener.Accept()
	if err != nil {
		t.Fatalf("%v did not start: %v", command, err)
	}
	t.Cleanup(func() { conn.Close() })
	return &Program{t: t, conn: conn, in: bufio.NewReader(conn)}
}

// ReadMachine returns some of a machine's memory.
func (p *Program) ReadMachine(address, size uint64) (data []byte) {
	const mostAtOnce = 1024
	for end := address + size; address < end; address += mostAtOnce {
		piece, err := hex.DecodeString(p.Ask(fmt.Sprintf("m%x,%x", address, min(end-address, mostAtOnce))))
		if err != nil {
			p.t.Fatalf("no memory at %#x: %v", address, err)
		}
		data = append(data, piece...)
	}
	return data
}
