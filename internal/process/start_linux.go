package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/signals"
)

// child is a process that is about to become the program.
type child struct {
	pid int
	// gate and failure are pipes. The child waits until gate is closed, and writes errno to failure if its execve fails.
	gate, failure int
}

// plan is all that the child needs, since it can neither allocate nor grow its stack.
type plan struct {
	signals.Inheritance
	path      *byte
	args, env []*byte
	// script, unless it is empty, runs the file with the shell if the kernel will not have it.
	script     []*byte
	gate, fail [2]int
	action     signals.Action
	errno      unix.Errno
	report     byte
}

// fork starts a child that has the signal handling, mask and limits that we
// were started with. os/exec would pass on those that Go has made of them, and
// cannot hold a child back until it is traced.
func fork(path string, command *Command, start signals.Inheritance) (*child, error) {
	p := &plan{Inheritance: start}
	var pathErr, argsErr, envErr error
	p.path, pathErr = unix.BytePtrFromString(path)
	p.args, argsErr = syscall.SlicePtrFromStrings(command.Args)
	p.env, envErr = syscall.SlicePtrFromStrings(command.Env)
	if err := errors.Join(pathErr, argsErr, envErr); err != nil {
		return nil, err
	}
	if isText(path) {
		p.script, _ = syscall.SlicePtrFromStrings(slices.Concat([]string{"/bin/sh", path}, command.Args[1:]))
	}
	if err := unix.Pipe2(p.gate[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	defer unix.Close(p.gate[0])
	if err := unix.Pipe2(p.fail[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, errors.Join(err, unix.Close(p.gate[1]))
	}
	defer unix.Close(p.fail[1])

	// Go raises the limit on open files at start-up, and restores it only before an exec. An exec that fails restores it for the child.
	_ = syscall.Exec("", nil, nil)

	previous := signals.SetMask(signals.All())
	pid, errno := p.forkAndExec()
	signals.SetMask(previous)
	if errno != 0 {
		return nil, errors.Join(errno, unix.Close(p.gate[1]), unix.Close(p.fail[0]))
	}
	return &child{int(pid), p.gate[1], p.fail[0]}, nil
}

// forkAndExec returns only in the parent. The child has no Go runtime under it.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *plan) forkAndExec() (uintptr, unix.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	for signal := uintptr(1); signal <= signals.Max; signal++ {
		if p.action.Handler = 0; p.Ignored[signal] {
			p.action.Handler = 1 // SIG_IGN
		}
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&p.action)), 0, signals.SetSize, 0, 0)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, uintptr(p.gate[1]), 0, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_READ, uintptr(p.gate[0]), uintptr(unsafe.Pointer(&p.report)), 1, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&p.Blocked)), 0, signals.SetSize, 0, 0)
	_, _, p.errno = syscall.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(p.path)),
		uintptr(unsafe.Pointer(unsafe.SliceData(p.args))), uintptr(unsafe.Pointer(unsafe.SliceData(p.env))), 0, 0, 0)
	if p.errno == unix.ENOEXEC && len(p.script) > 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(p.script[0])),
			uintptr(unsafe.Pointer(unsafe.SliceData(p.script))), uintptr(unsafe.Pointer(unsafe.SliceData(p.env))), 0, 0, 0)
	}
	p.report = byte(p.errno)
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, uintptr(p.fail[1]), uintptr(unsafe.Pointer(&p.report)), 1, 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, StatusNotFound, 0, 0, 0, 0, 0)
	}
}

// execError returns why a child that has ended never became the program, or nil.
func (c *child) execError() error {
	defer unix.Close(c.failure)
	var errno [1]byte
	if n, _ := unix.Read(c.failure, errno[:]); n == 1 {
		return unix.Errno(errno[0])
	}
	return nil
}

// isText reports whether a shell would run a file as a script if it had no #! line.
func isText(path string) bool {
	// It might be a named pipe, which would keep us waiting.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.ReadAt(head, 0)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return bytes.IndexByte(line, 0) < 0
}

func startError(name string, err error) error {
	switch {
	case errors.Is(err, unix.ENOENT):
		return &StartError{StatusNotFound, fmt.Errorf("cannot run %s: its interpreter is missing; see its #! line, or `readelf -l %[1]s`", name)}
	case errors.Is(err, unix.ENOEXEC):
		return &StartError{StatusCannotRun, fmt.Errorf("cannot run %s: it is not a program for this machine", name)}
	}
	return &StartError{StatusCannotRun, fmt.Errorf("cannot run %s: %w", name, err)}
}
