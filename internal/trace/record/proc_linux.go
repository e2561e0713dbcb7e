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
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// procText returns the text of a process's file, or nothing if the process has ended.
func procText(pid int, name string) string {
	text, _ := os.ReadFile(procPath(pid, name))
	return string(text)
}

// credentials returns a process's effective user, and its count of seccomp filters.
func credentials(pid int) (user, sandbox string) {
	for line := range strings.Lines(procText(pid, "status")) {
		switch fields := strings.Fields(line); {
		case len(fields) > 2 && fields[0] == "Uid:":
			user = fields[2]
		case len(fields) > 1 && fields[0] == "Seccomp_filters:":
			sandbox = fields[1]
		}
	}
	return user, sandbox
}

func programName(pid int) string {
	path, _ := os.Readlink(procPath(pid, "exe"))
	return cmp.Or(path, strings.TrimSpace(procText(pid, "comm")))
}

// gainsRights reports whether a process's program is one for which the loader ignores our variables.
// We cannot follow such a process to its children either. One that we may not read is taken to be such.
func gainsRights(pid int) bool {
	var file unix.Stat_t
	exe := procPath(pid, "exe")
	if err := unix.Stat(exe, &file); err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	_, err := unix.Getxattr(exe, "security.capability", nil)
	return file.Mode&unix.S_ISUID != 0 && int(file.Uid) != os.Geteuid() ||
		file.Mode&unix.S_ISGID != 0 && int(file.Gid) != os.Getegid() || err == nil && os.Geteuid() != 0
}

// isRunning is false for a zombie too, which has no program.
func isRunning(pid int) bool {
	_, err := os.Readlink(procPath(pid, "exe"))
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
	for line := range strings.Lines(procText(pid, "maps")) {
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
		case strings.HasPrefix(module.BaseName(path), hooksPrefix):
			space.hasPreload = true
		case !module.IsCLibrary(path):
			space.files = append(space.files, path)
		}
	}
	space.files = slices.Compact(space.files)
	return space
}
