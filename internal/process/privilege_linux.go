package process

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// privilegeOf says what rights a file would give a process, which the kernel withholds under ptrace.
func privilegeOf(path string, pid int) string {
	var file unix.Stat_t
	if unix.Stat(path, &file) != nil {
		return ""
	}
	_, err := unix.Getxattr(path, "security.capability", nil)
	hasCapabilities := err == nil
	if file.Mode&(unix.S_ISUID|unix.S_ISGID) == 0 && !hasCapabilities {
		return ""
	}
	status := procfs.StatusOf(pid)
	var mount unix.Statfs_t
	if status.Number("NoNewPrivs") != 0 || unix.Statfs(path, &mount) != nil || mount.Flags&unix.ST_NOSUID != 0 {
		return ""
	}
	const setGID = unix.S_ISGID | unix.S_IXGRP
	switch {
	case file.Mode&unix.S_ISUID != 0 && status.Effective("Uid") != file.Uid:
		return "it is set-uid, which does not work under ptrace"
	case file.Mode&setGID == setGID && status.Effective("Gid") != file.Gid:
		return "it is set-gid, which does not work under ptrace"
	case hasCapabilities && status.Bits("CapPrm") == 0:
		return "it has file capabilities, which do not work under ptrace"
	}
	return ""
}

// execAgain sets a process that has just loaded a program to load it once more,
// with the same arguments and environment, as soon as we let go of it.
func execAgain(pid int, path string) error {
	if err := ptrace.LeaveExec(pid); err != nil {
		return err
	}
	registers, err := ptrace.ReadRegisters(pid)
	if err != nil {
		return err
	}
	arch, sp := registers.Arch, registers.SP()
	word := uint64(arch.PointerSize)
	count := make([]byte, word)
	_, countErr := unix.PtracePeekData(pid, uintptr(sp), count)
	argc := cursor.New(count, arch.Order)
	args := sp + word
	env := args + (argc.Uint(arch.PointerSize)+1)*word

	name := append([]byte(execPath(pid, arch, path)), 0)
	nameAt := (sp - uint64(len(name))) &^ 15
	_, nameErr := unix.PtracePokeData(pid, uintptr(nameAt), name)
	if err := errors.Join(countErr, nameErr); err != nil {
		return err
	}
	if _, err := unix.PtracePokeText(pid, uintptr(arch.PlaceOf(registers.PC()).Address), []byte(registers.CallInstruction())); err != nil {
		return err
	}
	registers.SetCall(ptrace.Call{Name: "execve", Arguments: [6]uint64{nameAt, args, env}})
	return registers.Write()
}

// execPath returns the path that execve was given, which names the process, unless that was a script's.
func execPath(pid int, arch *cpu.Arch, resolved string) string {
	text := make([]byte, unix.PathMax)
	// The read fails at the top of the stack, which is past the string.
	_, _ = unix.PtracePeekData(pid, uintptr(snapshot.AuxiliaryValue([]byte(procfs.Text(pid, "auxv")), arch, snapshot.AtExecPath)), text)
	given, base := unix.ByteSliceToString(text), "cwd/"
	if strings.HasPrefix(given, "/") {
		base = "root"
	}
	if mapped.SameFile(procfs.Path(pid, base)+given, procfs.Path(pid, "exe")) {
		return given
	}
	return resolved
}
