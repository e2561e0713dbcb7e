package live

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// child is a process that is about to become the program.
type child struct {
	pid int
	// gate holds it back until it is closed. failure then brings the errno of its execve, if that fails.
	gate, failure int
}

// plan is all that the child needs, since it can neither allocate nor grow its stack.
type plan struct {
	inheritance
	path       *byte
	args, env  []*byte
	inherit    []uintptr
	gate, fail [2]int
	action     sigaction
	errno      unix.Errno
}

// fork starts a child that has the signal handling, mask and limits that we
// were started with. os/exec would pass on those that Go has made of them, and
// cannot hold a child back until it is traced.
func fork(path string, args []string, command *Command, start inheritance) (*child, error) {
	p := &plan{inheritance: start}
	var pathErr, argsErr, envErr error
	p.path, pathErr = unix.BytePtrFromString(path)
	p.args, argsErr = syscall.SlicePtrFromStrings(args)
	p.env, envErr = syscall.SlicePtrFromStrings(command.Env)
	if err := errors.Join(pathErr, argsErr, envErr); err != nil {
		return nil, err
	}
	for _, file := range command.Files {
		p.inherit = append(p.inherit, file.Fd())
	}
	if err := unix.Pipe2(p.gate[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	defer unix.Close(p.gate[0])
	if err := unix.Pipe2(p.fail[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, errors.Join(err, unix.Close(p.gate[1]))
	}
	defer unix.Close(p.fail[1])

	// Go raises the limit on open files, and puts it back only before an exec. This one fails.
	_ = syscall.Exec("", nil, nil)

	previous := setMask(^signalSet(0))
	pid, errno := p.forkAndExec()
	setMask(previous)
	runtime.KeepAlive(command)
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
	for signal := uintptr(1); signal <= maxSignal; signal++ {
		p.action.handler = uintptr(p.ignored & 1) // SIG_DFL or SIG_IGN
		p.ignored >>= 1
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&p.action)), 0, signalSetSize, 0, 0)
	}
	for _, fd := range p.inherit {
		_, _, _ = syscall.RawSyscall6(unix.SYS_FCNTL, fd, unix.F_SETFD, 0, 0, 0, 0)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, uintptr(p.gate[1]), 0, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_READ, uintptr(p.gate[0]), uintptr(unsafe.Pointer(&p.errno)), 1, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&p.blocked)), 0, signalSetSize, 0, 0)
	_, _, p.errno = syscall.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(p.path)),
		uintptr(unsafe.Pointer(unsafe.SliceData(p.args))), uintptr(unsafe.Pointer(unsafe.SliceData(p.env))), 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, uintptr(p.fail[1]), uintptr(unsafe.Pointer(&p.errno)), 1, 0, 0, 0)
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

// asShellScript returns the arguments that run a text file with no #! line, as a shell would, or nil.
func asShellScript(path string, args []string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 256))
	if line, _, _ := bytes.Cut(head, []byte("\n")); err != nil || bytes.IndexByte(line, 0) >= 0 {
		return nil
	}
	return slices.Concat([]string{"/bin/sh", path}, args[1:])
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
