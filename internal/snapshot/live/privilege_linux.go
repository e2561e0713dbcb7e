package live

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/mapped"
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
	status := statusOf(pid)
	var mount unix.Statfs_t
	if status.number("NoNewPrivs") != 0 || unix.Statfs(path, &mount) != nil || mount.Flags&unix.ST_NOSUID != 0 {
		return ""
	}
	const setGID = unix.S_ISGID | unix.S_IXGRP
	switch {
	case file.Mode&unix.S_ISUID != 0 && status.effective("Uid") != file.Uid:
		return "it is set-uid, which does not work under ptrace"
	case file.Mode&setGID == setGID && status.effective("Gid") != file.Gid:
		return "it is set-gid, which does not work under ptrace"
	case hasCapabilities && hex(status.field("CapPrm")) == 0:
		return "it has file capabilities, which do not work under ptrace"
	}
	return ""
}

// effective returns the effective ID from the Uid or Gid line.
func (s status) effective(name string) uint32 {
	_, rest, _ := strings.Cut(s.field(name), "\t")
	text, _, _ := strings.Cut(rest, "\t")
	id, _ := strconv.ParseUint(text, 10, 32)
	return uint32(id)
}

// execAgain sets a process that has just loaded a program to load it once more,
// with the same arguments and environment, as soon as we let go of it.
func execAgain(pid int, path string) error {
	// Leave the first execve, whose result would overwrite a register.
	// PTRACE_SYSCALL would not stop there on ARM.
	if err := errors.Join(ptrace(unix.PTRACE_INTERRUPT, pid, 0), ptrace(unix.PTRACE_CONT, pid, 0)); err != nil {
		return err
	}
	if e, err := waitid(pid, unix.WNOWAIT); err != nil || e.kind != eventTrap {
		return errors.Join(errEnded, err)
	}
	set, err := readGeneralSet(pid)
	if err != nil {
		return err
	}
	arch, call, registers := set.arch, set.execve, set.registers()
	sp, word := registers.Value(arch.SP), uint64(arch.PointerSize)
	count := make([]byte, word)
	_, countErr := unix.PtracePeekData(pid, uintptr(sp), count)
	argc := cursor.New(count, cursor.Little)
	args := sp + word
	env := args + (argc.Uint(arch.PointerSize)+1)*word

	name := append([]byte(execPath(pid, arch, path)), 0)
	nameAt := (sp - uint64(len(name))) &^ 15
	_, nameErr := unix.PtracePokeData(pid, uintptr(nameAt), name)

	const thumbState = 1 << 5
	pc := registers.Value(arch.PC)
	if arch == cpu.ARM && registers.Value(arch.Flags)&thumbState != 0 {
		call.instruction, pc = []byte{0, 0xdf}, pc&^1
	}
	if err := errors.Join(countErr, nameErr); err != nil {
		return err
	}
	if _, err := unix.PtracePokeText(pid, uintptr(pc), call.instruction); err != nil {
		return err
	}
	set.setWord(call.register, int64(call.number))
	for i, argument := range []uint64{nameAt, args, env} {
		set.setWord(call.arguments[i], int64(argument))
	}
	return set.write()
}

// execPath returns the path that execve was given, which names the process, unless that was a script's.
func execPath(pid int, arch *cpu.Arch, resolved string) string {
	text := make([]byte, unix.PathMax)
	// The read fails at the top of the stack, which is past the string.
	_, _ = unix.PtracePeekData(pid, uintptr(auxiliary(pid, arch, snapshot.AtExecPath)), text)
	given, base := unix.ByteSliceToString(text), "cwd/"
	if strings.HasPrefix(given, "/") {
		base = "root"
	}
	if mapped.SameFile(procPath(pid, base)+given, procPath(pid, "exe")) {
		return given
	}
	return resolved
}
