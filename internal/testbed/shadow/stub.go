package shadow

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// stub talks to QEMU in GDB's remote serial protocol.
type stub struct {
	t    testing.TB
	arch *cpu.Arch
	conn net.Conn
	in   *bufio.Reader
}

func (s *stub) ask(request string) string {
	var sum byte
	for _, c := range []byte(request) {
		sum += c
	}
	// The plus acknowledges the last reply.
	if _, err := fmt.Fprintf(s.conn, "+$%s#%02x", request, sum); err != nil {
		s.t.Fatal(err)
	}
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Minute))
	reply, err := s.in.ReadString('#')
	if err == nil {
		_, err = s.in.Discard(2)
	}
	if err != nil {
		s.t.Fatalf("no answer from QEMU to %q: %v", request, err)
	}
	_, reply, _ = strings.Cut(reply[:len(reply)-1], "$")
	return reply
}

// resume sends a request that runs the program. It returns the signal that stopped it, or 0 if it ended.
func (s *stub) resume(request string) int {
	reply := s.ask(request)
	if strings.HasPrefix(reply, "W") || strings.HasPrefix(reply, "X") {
		return 0
	}
	signal, _ := strconv.ParseUint(reply[1:3], 16, 8)
	return int(signal)
}

// auxv returns the auxiliary vector, which comes as bytes with `}` for an escape.
func (s *stub) auxv() []byte {
	var vector []byte
	for reply := s.ask("qXfer:auxv:read::0,800")[1:]; reply != ""; reply = reply[1:] {
		c := reply[0]
		if c == '}' {
			reply = reply[1:]
			c = reply[0] ^ 0x20
		}
		vector = append(vector, c)
	}
	return vector
}

func (s *stub) registers() cpu.Registers {
	data, err := hex.DecodeString(s.ask("g"))
	if err != nil {
		s.t.Fatal(err)
	}
	var registers cpu.Registers
	c := cursor.New(data, cursor.Little)
	amd64Order := []cpu.Register{0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
	for register := range s.arch.PC + 1 {
		if s.arch == x86.AMD64 {
			register = amd64Order[register]
		}
		registers.Put(register, c.Uint(s.arch.PointerSize))
	}
	if s.arch == arm.Arch {
		c.Seek(uint64(len(data) - 4))
	}
	registers.Put(s.arch.Flags, uint64(c.U32()))
	return registers
}
