//go:build linux

package throws

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Recorder hooks processes. Each method takes a thread that is stopped, and leaves it so.
type Recorder struct {
	// files holds the targets of each file that has been seen.
	files map[fileID][]*target
}

type fileID struct {
	device, inode uint64
	changed       unix.Timespec
}

// NewRecorder returns one that has read no file yet.
func NewRecorder() *Recorder { return &Recorder{files: map[fileID][]*target{}} }

// Executed gives a ring to a process that has just loaded a program, and hooks that and its loader.
func (r *Recorder) Executed(pid int) error {
	if err := ptrace.LeaveExec(pid); err != nil {
		return err
	}
	p, err := open(pid)
	if err != nil {
		return err
	}
	defer p.close()
	targets, hooks := r.targetsOf(p), &p.Arch.Tracing.Hooks
	switch {
	case len(targets) == 0:
		return nil
	case hooks.NewAssembler == nil:
		return errors.New("that cannot be done on " + p.Arch.Title)
	case hooks.Helpers != "" && !slices.ContainsFunc(p.regions, func(r snapshot.Region) bool { return r.Path == hooks.Helpers }):
		return errors.New("the kernel was built without its helpers in " + hooks.Helpers)
	}
	if p.ring, err = p.allocate(0, ringSize, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return err
	}
	return cmp.Or(
		p.setWords(p.ring, mainLow, p.SP()-mainStackSize(pid), p.SP()),
		p.setWords(p.ring, askedSignal, 1<<(askSignal-1)),
		p.hookAll(targets))
}

// mainStackSize returns how much memory below the first stack pointer the kernel keeps for that stack alone.
func mainStackSize(pid int) uint64 {
	// Linux maps nothing within twice this of the stack, however low its limit is.
	const leastKept = 64 << 20
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_STACK, nil, &limit)
	return min(limit.Cur, leastKept)
}

// Answer reports whether a thread's signal is the one by which the loader's stub
// stops it, which must not be delivered. If so, it hooks the libraries that are new.
func (r *Recorder) Answer(e ptrace.Event) (asked bool, err error) {
	if e.Signal != askSignal {
		return false, nil
	}
	registers, err := ptrace.ReadRegisters(e.TID)
	if err != nil || registers.Code(registers.PC()&^(pageSize-1), len(mark)) != mark {
		return false, nil //nolint:nilerr // The thread has been killed.
	}
	p, err := open(e.TID)
	if err != nil {
		return true, err
	}
	defer p.close()
	// Go signals its threads in the same way, wherever they are.
	if !p.FollowsCall() || p.word(p.ring, asking) == 0 {
		return false, nil
	}
	return true, cmp.Or(p.hookAll(r.targetsOf(p)), p.setWords(p.ring, asking, 0))
}

func (p *process) hookAll(targets []*target) (first error) {
	for _, function := range targets {
		first = cmp.Or(first, p.hook(function))
	}
	return first
}

// targetsOf returns those in all the code that a process has loaded.
func (r *Recorder) targetsOf(p *process) (targets []*target) {
	for _, region := range p.regions {
		if !region.Executable || !strings.HasPrefix(region.Path, "/") || region.Deleted {
			continue
		}
		for _, t := range r.targetsAt(procfs.Path(p.TID, "root")+region.Path, p.Arch) {
			if t.offset-region.Offset < region.End-region.Start {
				targets = append(targets, t.loadedAt(region.Start+t.offset-region.Offset))
			}
		}
	}
	return targets
}

func (r *Recorder) targetsAt(path string, arch *cpu.Arch) []*target {
	var file unix.Stat_t
	if unix.Stat(path, &file) != nil {
		return nil
	}
	id := fileID{uint64(file.Dev), file.Ino, file.Ctim} //nolint:unconvert // Its type varies with the CPU.
	targets, seen := r.files[id]
	if !seen {
		elf.Peek(path, func(file *elf.File) { targets = targetsIn(file, arch) })
		r.files[id] = targets
	}
	return targets
}

// AddStack tells a process's stubs the bounds of a new thread's stack, before that thread runs.
// It takes the entry of a thread that is no longer alive, if there is one.
func AddStack(tid int, isAlive func(tid int) bool) {
	p, err := open(tid)
	if err != nil {
		return
	}
	defer p.close()
	region, owner := (&snapshot.Snapshot{Arch: p.Arch, Regions: p.regions}).RegionAt(p.SP()-1), p.ThreadPointer()
	if p.ring == 0 || region == nil || owner == 0 {
		return
	}
	count, entrySize := int(min(p.word(p.ring, stackCount), mostStacks)), int(stackWords)*p.Arch.PointerSize
	entries := slices.Collect(slices.Chunk(p.read(p.ring+stacksOffset, count*entrySize), entrySize))
	index := slices.IndexFunc(entries, func(entry []byte) bool { return wordIn(p.Arch, entry, stackOwner) == owner })
	if index < 0 {
		index = slices.IndexFunc(entries, func(entry []byte) bool { return !isAlive(int(wordIn(p.Arch, entry, stackThread))) })
	}
	if index < 0 {
		index, count = count, count+1
	}
	// The first frame may reach a few words above where the stack pointer starts.
	const slack = 64
	if count <= mostStacks {
		_ = p.setWords(p.ring+stacksOffset+uint64(index*entrySize), stackOwner, owner, region.Start, min(p.SP()+slack, region.End), uint64(tid))
		_ = p.setWords(p.ring, stackCount, uint64(count))
	}
}
