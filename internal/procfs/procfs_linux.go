// Package procfs reads what Linux's /proc says of a thread. See proc(5).
// Whatever is asked about a thread that has ended is empty or zero.
package procfs

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// Path names a file of a thread. /proc lists only processes, but answers for any thread.
func Path(tid int, name string) string { return "/proc/" + strconv.Itoa(tid) + "/" + name }

// Text returns such a file's text.
func Text(tid int, name string) string {
	data, _ := os.ReadFile(Path(tid, name))
	return string(data)
}

// taskText is Text for the files that would otherwise speak of the whole process.
func taskText(tid int, name string) string { return Text(tid, "task/"+strconv.Itoa(tid)+"/"+name) }

// Name returns a thread's name.
func Name(tid int) string { return strings.TrimSuffix(Text(tid, "comm"), "\n") }

// Threads returns the threads of a process, the oldest first.
func Threads(pid int) []int {
	dir, err := os.Open(Path(pid, "task"))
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

// Memory returns some bytes of a thread's memory, or nil.
func Memory(tid int, address uint64, size int) []byte {
	file, err := os.Open(Path(tid, "mem"))
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	if _, err := file.ReadAt(data, int64(address)); err != nil {
		return nil
	}
	return data
}

// IsDumping reports whether this is the thread whose signal killed its process.
func IsDumping(tid int) bool {
	const flagsField, dumpedCore = 6, 0x200
	return statOf(tid)(flagsField)&dumpedCore != 0
}

// CPUTime returns how long a thread has run, in the kernel or outside it.
func CPUTime(tid int) time.Duration {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	// Only a kernel that keeps the scheduler's statistics has it more finely.
	exact, _, _ := strings.Cut(taskText(tid, "schedstat"), " ")
	if nanoseconds, _ := strconv.ParseInt(exact, 10, 64); nanoseconds > 0 {
		return time.Duration(nanoseconds)
	}
	field := statOf(tid)
	return time.Duration(field(userField)+field(systemField)) * tick
}

// statOf reads a thread's stat file. Its fields are counted from the one after the name.
func statOf(tid int) (field func(index int) uint64) {
	stat := taskText(tid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return func(index int) (n uint64) {
		if index < len(fields) {
			n, _ = strconv.ParseUint(fields[index], 10, 64)
		}
		return n
	}
}

// Sleep is where a thread that is not running entered the kernel.
type Sleep struct {
	// Number is that of its system call, or negative if it is in none.
	Number    int64
	Arguments [6]uint64
	SP, PC    uint64
}

// SleepOf needs the right to trace a thread, but does not disturb it. It fails for one that is running.
func SleepOf(tid int) (sleep Sleep, ok bool) {
	fields := strings.Fields(Text(tid, "syscall"))
	if len(fields) < 3 {
		return sleep, false
	}
	sleep.Number, _ = strconv.ParseInt(fields[0], 10, 64)
	last := len(fields) - 1
	for i := range min(last-2, len(sleep.Arguments)) {
		sleep.Arguments[i] = hex(fields[1+i])
	}
	sleep.SP, sleep.PC = hex(fields[last-1]), hex(fields[last])
	return sleep, true
}

func hex(text string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
	return n
}
