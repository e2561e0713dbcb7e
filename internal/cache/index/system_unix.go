//go:build unix

package index

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// KeyOf returns the key of an open file, or "" if it can have no index. The time of the
// inode's last change is in it, since that is one which no tool can set back.
func KeyOf(path string, opened fs.FileInfo, buildID []byte) Key {
	var now unix.Stat_t
	then, ok := opened.Sys().(*syscall.Stat_t)
	// A 32-bit board has neither the memory to build an index nor the flash to spare.
	if !ok || strconv.IntSize < 64 || unix.Stat(path, &now) != nil || now.Ino != then.Ino || now.Mtim.Nano() != opened.ModTime().UnixNano() {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendln(nil, magic, buildID, opened.Size(), now.Ino, now.Mtim.Nano(), now.Ctim.Nano()))
	return Key(fmt.Sprintf("%x", sum[:16]))
}

// claim opens and locks a file. It returns nil, and no error, if another process has it.
func claim(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	locked := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	// The last holder may have renamed it between our opening and our locking.
	ours, errOurs := file.Stat()
	named, errNamed := os.Stat(path)
	if errors.Join(locked, errOurs, errNamed) != nil || !os.SameFile(ours, named) {
		return nil, file.Close()
	}
	return file, nil
}

// lockFolder waits until no other process is writing in a folder, and keeps them out until the result is closed.
func lockFolder(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err == nil {
		_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX) // NFS cannot lock a folder.
	}
	return folder, err
}

// freeSpace returns how many more bytes a folder's disk would take.
func freeSpace(dir string) uint64 {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil {
		return 0
	}
	return disk.Bavail * uint64(disk.Bsize)
}

// Writable reports whether an index could be written in a folder.
func Writable(dir string) bool { return dir != "" && unix.Access(dir, unix.W_OK) == nil }

// Detach starts a command that nobody waits for, at a low priority. It holds nothing of
// our caller's: no terminal, no working folder, and no descriptor, which may be a lock or a pipe.
func Detach(cmd *exec.Cmd) error {
	const niceness = 10
	descriptors, err := os.ReadDir(descriptorFolder())
	if err != nil {
		return err
	}
	for _, entry := range descriptors {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	return errors.Join(unix.Setpriority(unix.PRIO_PGRP, cmd.Process.Pid, niceness), cmd.Process.Release())
}

func descriptorFolder() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/fd"
	}
	return "/dev/fd"
}
