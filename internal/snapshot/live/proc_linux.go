package live

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// procPath names a file of a thread. /proc lists only processes, but answers for any thread.
func procPath(tid int, name string) string { return "/proc/" + strconv.Itoa(tid) + "/" + name }

// procText returns such a file's text, or nothing if the thread has ended.
func procText(tid int, name string) string {
	data, _ := os.ReadFile(procPath(tid, name))
	return string(data)
}

func threadName(tid int) string { return strings.TrimSuffix(procText(tid, "comm"), "\n") }

// listThreads returns the threads of a process, the oldest first.
func listThreads(pid int) []int {
	dir, err := os.Open(procPath(pid, "task"))
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	tids := make([]int, len(names))
	for i, name := range names {
		tids[i], _ = strconv.Atoi(name)
	}
	return tids
}

// status is the text of /proc/TID/status.
type status string

func statusOf(tid int) status { return status(procText(tid, "status")) }

func (s status) field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (s status) number(name string) int {
	n, _ := strconv.Atoi(s.field(name))
	return n
}

// has reports whether one of the sets of signals holds a signal.
func (s status) has(set string, signal unix.Signal) bool {
	return hex(s.field(set))>>(signal-1)&1 != 0
}

// innerPID returns the process's ID as it sees it itself.
func (s status) innerPID() int {
	ids := cmp.Or(s.field("NStgid"), s.field("Tgid"))
	pid, _ := strconv.Atoi(ids[strings.LastIndexByte(ids, '\t')+1:])
	return pid
}

// ended reports whether the thread has exited.
func (s status) ended() bool { return s == "" || strings.ContainsAny(s.field("State"), "ZX") }

// isDumping reports whether this is the thread whose signal killed its process.
func isDumping(tid int) bool {
	const flagsField, dumpedCore = 6, 0x200
	stat := procText(tid, "task/"+strconv.Itoa(tid)+"/stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= flagsField {
		return false
	}
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	return flags&dumpedCore != 0
}

func auxiliary(pid int, arch *cpu.Arch, key uint64) uint64 {
	return snapshot.AuxiliaryValue([]byte(procText(pid, "auxv")), arch, key)
}

func hex(text string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
	return n
}
