package record

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/procfs"
)

func programName(pid int) string {
	path, _ := os.Readlink(procfs.Path(pid, "exe"))
	return cmp.Or(path, procfs.Name(pid))
}

// gainsRights reports whether a process's program is one for which the loader ignores our variables.
// We cannot follow such a process to its children either. One that we may not read is taken to be such.
func gainsRights(pid int) bool {
	var file unix.Stat_t
	exe := procfs.Path(pid, "exe")
	if err := unix.Stat(exe, &file); err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	_, err := unix.Getxattr(exe, "security.capability", nil)
	return file.Mode&unix.S_ISUID != 0 && int(file.Uid) != os.Geteuid() ||
		file.Mode&unix.S_ISGID != 0 && int(file.Gid) != os.Getegid() || err == nil && os.Geteuid() != 0
}

// separation says what keeps a process from our shared memory, or is empty.
func separation(pid int) string {
	status := procfs.StatusOf(pid)
	own, _ := os.Readlink("/proc/self/ns/ipc")
	theirs, err := os.Readlink(procfs.Path(pid, "ns/ipc"))
	switch {
	case status != "" && int(status.Effective("Uid")) != os.Geteuid():
		return "ran as another user"
	case err == nil && theirs != own:
		return "ran in another IPC namespace"
	}
	return ""
}

// restriction names one that may be why a process did not record, or is empty.
func restriction(pid int) string {
	const filters = "Seccomp_filters"
	var space unix.Rlimit
	switch {
	case unix.Prlimit(pid, unix.RLIMIT_AS, nil, &space) == nil && space.Cur != unix.RLIM_INFINITY:
		return "had too little address space to record in"
	case procfs.StatusOf(pid).Number(filters) > procfs.StatusOf(os.Getpid()).Number(filters):
		return "ran in a seccomp sandbox"
	}
	return ""
}

// isRunning is false for a zombie too, which has no program.
func isRunning(pid int) bool {
	_, err := os.Readlink(procfs.Path(pid, "exe"))
	return !errors.Is(err, fs.ErrNotExist)
}

// addressSpace is what a process has mapped.
type addressSpace struct {
	// files are those that hold code, other than the C library and our hooks.
	files                []string
	hasArena, hasPreload bool
	// copiesOfGlibc is more than one after dlmopen.
	copiesOfGlibc int
}

func readAddressSpace(pid, arena int) addressSpace {
	var space addressSpace
	for line := range strings.Lines(procfs.Text(pid, "maps")) {
		fields, start := strings.Fields(line), strings.IndexByte(line, '/')
		if start < 0 || len(fields) < 5 {
			continue
		}
		isCode, inode, path := strings.Contains(fields[1], "x"), fields[4], strings.TrimSuffix(line[start:], "\n")
		switch {
		case strings.HasPrefix(path, "/SYSV"):
			space.hasArena = space.hasArena || inode == strconv.Itoa(arena)
		case !isCode:
		case module.IsGlibc(path):
			space.copiesOfGlibc++
		case strings.HasPrefix(names.Base(path), hooksPrefix):
			space.hasPreload = true
		case !module.IsCLibrary(path):
			space.files = append(space.files, path)
		}
	}
	space.files = slices.Compact(space.files)
	return space
}
