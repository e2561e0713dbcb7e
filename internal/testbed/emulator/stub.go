package emulator

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Ask makes one exchange in GDB's remote serial protocol.
func (p *Program) Ask(request string) string {
	var sum byte
	for _, c := range []byte(request) {
		sum += c
	}
	// The plus acknowledges the last reply.
	if _, err := fmt.Fprintf(p.conn, "+$%s#%02x", request, sum); err != nil {
		p.t.Fatal(err)
	}
	_ = p.conn.SetReadDeadline(time.Now().Add(time.Minute))
	reply, err := p.in.ReadString('#')
	if err == nil {
		_, err = p.in.Discard(2)
	}
	if err != nil {
		p.t.Fatalf("no answer from QEMU to %q: %v", request, err)
	}
	_, reply, _ = strings.Cut(reply[:len(reply)-1], "$")
	return reply
}

// Resume sends a request that runs the program. It returns the signal that stopped it, or 0 if it ended.
func (p *Program) Resume(request string) int {
	reply := p.Ask(request)
	if strings.HasPrefix(reply, "W") || strings.HasPrefix(reply, "X") {
		return 0
	}
	_, p.stopped, _ = strings.Cut(strings.TrimSuffix(reply, ";"), "thread:")
	signal, _ := strconv.ParseUint(reply[1:3], 16, 8)
	return int(signal)
}

// Auxv returns the auxiliary vector, which comes as bytes with `}` for an escape.
func (p *Program) Auxv() []byte {
	var vector []byte
	for reply := p.Ask("qXfer:auxv:read::0,800")[1:]; reply != ""; reply = reply[1:] {
		c := reply[0]
		if c == '}' {
			reply = reply[1:]
			c = reply[0] ^ 0x20
		}
		vector = append(vector, c)
	}
	return vector
}

// Registers returns those of the stopped thread, in gdb's order.
func (p *Program) Registers() []byte {
	data, err := hex.DecodeString(p.Ask("g"))
	if err != nil {
		p.t.Fatal(err)
	}
	return data
}
