package procfs

import (
	"cmp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Status is the text of a thread's status file.
type Status string

// StatusOf reads one.
func StatusOf(tid int) Status { return Status(taskText(tid, "status")) }

// Field returns the value on one line.
func (s Status) Field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Number returns a decimal field.
func (s Status) Number(name string) int {
	n, _ := strconv.Atoi(s.Field(name))
	return n
}

// Bits returns a field that is a set of capabilities.
func (s Status) Bits(name string) uint64 { return hex(s.Field(name)) }

// Has reports whether one of the sets of signals holds a signal. A CPU may have more than 64.
func (s Status) Has(set string, signal unix.Signal) bool {
	digits, bit := s.Field(set), int(signal-1)
	at := len(digits) - 1 - bit/4
	return at >= 0 && bit >= 0 && hex(digits[at:at+1])>>(bit%4)&1 != 0
}

// Effective returns the effective ID from the Uid or Gid line.
func (s Status) Effective(name string) uint32 {
	_, rest, _ := strings.Cut(s.Field(name), "\t")
	text, _, _ := strings.Cut(rest, "\t")
	id, _ := strconv.ParseUint(text, 10, 32)
	return uint32(id)
}

// PID returns the ID of the thread's process.
func (s Status) PID() int { return s.Number("Tgid") }

// InnerPID returns the process's ID as it sees it itself.
func (s Status) InnerPID() int { return lastID(cmp.Or(s.Field("NStgid"), s.Field("Tgid"))) }

// InnerID is InnerPID for the thread.
func (s Status) InnerID() int { return lastID(cmp.Or(s.Field("NSpid"), s.Field("Pid"))) }

func lastID(ids string) int {
	id, _ := strconv.Atoi(ids[strings.LastIndexByte(ids, '\t')+1:])
	return id
}

// Tracer returns the thread that traces this one, or 0.
func (s Status) Tracer() int { return s.Number("TracerPid") }

// InState reports whether the thread is in one of the states that some letters name, as ps shows them.
func (s Status) InState(letters string) bool {
	state := s.Field("State")
	return state != "" && strings.Contains(letters, state[:1])
}

// Ended reports whether the thread has exited.
func (s Status) Ended() bool { return s == "" || s.InState("ZX") }

// Sleeps returns how often the thread has gone to sleep or stopped.
func (s Status) Sleeps() int { return s.Number("voluntary_ctxt_switches") }
