package record

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/procfs"
)

const (
	// maxGaps bounds what a long run of unrecorded programs adds to a trace.
	maxGaps = 1000
	// startingTime is how long the descendants that outlive a program have to start recording.
	startingTime = 500 * time.Millisecond

	privileged = "is set-uid, set-gid or unreadable"
	missing    = ", so its calls are missing"
)

// audit finds the instrumented code whose calls do not reach us, from the files that processes run and map.
type audit struct {
	mu    sync.Mutex
	files map[fileID]program
	// obstacles holds why each process that was started without the hooks was.
	obstacles map[int]string
	// suspects are gaps unless a call is recorded in their file.
	suspects map[fileID]tracefile.Gap
	modules  map[uint32]fileID
	recorded map[fileID]bool
	// survivors outlived the program, at endedAt.
	survivors []int
	endedAt   time.Time
	// gaps holds the programs' own too; found holds only ours.
	gaps, found []tracefile.Gap
}

type fileID struct {
	device, inode uint64
	modified      unix.Timespec
}

func newAudit() *audit {
	return &audit{
		files: map[fileID]program{}, obstacles: map[int]string{}, suspects: map[fileID]tracefile.Gap{},
		modules: map[uint32]fileID{}, recorded: map[fileID]bool{},
	}
}

// inspect reads each file once. It needs the lock.
func (a *audit) inspect(path string) (fileID, program) {
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil || status.Mode&unix.S_IFMT != unix.S_IFREG {
		return fileID{}, program{arch: hostArch}
	}
	id := fileID{uint64(status.Dev), status.Ino, status.Mtim} //nolint:unconvert // Its type varies with the CPU.
	if _, ok := a.files[id]; !ok {
		a.files[id] = inspect(path)
	}
	return id, a.files[id]
}

// program returns what a process runs.
func (a *audit) program(pid int) program {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, exe := a.inspect(procfs.Path(pid, "exe"))
	exe.path = programName(pid)
	return exe
}

// executed notes what a program that is about to start will leave out.
func (a *audit) executed(pid int, exe program, obstacle string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.obstacles, pid)
	switch {
	case obstacle == privileged:
		a.note(pid, exe.path, privileged+", so any calls in it or its children are missing")
	case exe.hasOwnHooks() && exe.static:
		a.note(pid, exe.path, "is static and does not link the runtime"+missing)
	case exe.hasOwnHooks():
		a.note(pid, exe.path, "has hooks of its own"+missing)
	case obstacle != "" && (exe.importsHooks || exe.hasRuntime):
		a.note(pid, exe.path, obstacle+missing)
	case obstacle != "":
		a.obstacles[pid] = obstacle
	}
}

// Ending looks for instrumented files that a process has mapped, but whose calls did not reach us.
func (r *Recorder) Ending(pid int) {
	a := r.audit
	space, exe := readAddressSpace(pid, r.arena.id), a.program(pid)
	a.mu.Lock()
	defer a.mu.Unlock()
	defer delete(a.obstacles, pid)
	var instrumented []string
	hasHooks := space.hasPreload
	for _, path := range space.files {
		id, file := a.inspect(procfs.Path(pid, "root") + path)
		if file.importsHooks || file.hasRuntime {
			instrumented, hasHooks = append(instrumented, path), hasHooks || file.hasRuntime
		}
		if path != exe.path && file.hasOwnHooks() {
			a.suspectOwnHooks(id, pid, path)
		} else if path != exe.path && file.importsHooks && space.copiesOfGlibc > 1 {
			a.suspects[id] = tracefile.Gap{PID: uint32(pid), Path: path, Why: "was loaded with dlmopen" + missing}
		}
	}
	if space.hasArena || len(instrumented) == 0 || exe.hasOwnHooks() {
		return
	}
	obstacle := cmp.Or(a.obstacles[pid], separation(pid), restriction(pid))
	if obstacle == "" && hasHooks {
		return // None of that code ran.
	}
	for _, path := range instrumented {
		a.note(pid, path, cmp.Or(obstacle, "was started without the hooks")+missing)
	}
}

// suspectOwnHooks is for a library, whose calls reach our hooks unless it was linked to bind to its own.
func (a *audit) suspectOwnHooks(id fileID, pid int, path string) {
	a.suspects[id] = tracefile.Gap{PID: uint32(pid), Path: path, Why: "has hooks of its own, so any calls in it are missing"}
}

// add takes in what a process has defined.
func (a *audit) add(d *tracefile.Definitions, pid int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range d.Modules {
		id, file := a.inspect(m.Path)
		if a.modules[m.ID] = id; file.hasOwnHooks() && !m.Main && !module.IsCLibrary(m.Path) {
			a.suspectOwnHooks(id, pid, m.Path)
		}
	}
	for _, site := range d.Sites {
		a.recorded[a.modules[site.Hook.Module]] = true
	}
	a.gaps = append(a.gaps, d.Gaps[:min(len(d.Gaps), max(maxGaps-len(a.gaps), 0))]...)
}

func (a *audit) note(pid int, path, why string) {
	same := func(gap tracefile.Gap) bool { return gap.Path == path && gap.Why == why }
	if len(a.found) < maxGaps && !slices.ContainsFunc(a.found, same) {
		a.found = append(a.found, tracefile.Gap{PID: uint32(pid), Path: path, Why: why})
	}
}

// Outlives notes a process that runs on after the program.
func (r *Recorder) Outlives(pid int) {
	r.audit.survivors, r.audit.endedAt = append(r.audit.survivors, pid), time.Now()
}

func (a *audit) mayYetRecord() bool {
	return time.Since(a.endedAt) < startingTime && slices.ContainsFunc(a.survivors, isRunning)
}

// finish returns the gaps that the programs have not defined themselves.
func (a *audit) finish(arena int) []tracefile.Gap {
	for id, gap := range a.suspects {
		if !a.recorded[id] {
			a.note(int(gap.PID), gap.Path, gap.Why)
		}
	}
	for _, pid := range a.survivors {
		if !readAddressSpace(pid, arena).hasArena && isRunning(pid) {
			a.note(pid, programName(pid), "ran on after the recording, so any later calls in it or its children are missing")
		}
	}
	slices.SortStableFunc(a.found, func(x, y tracefile.Gap) int { return cmp.Or(cmp.Compare(x.PID, y.PID), cmp.Compare(x.Path, y.Path)) })
	a.gaps = append(a.gaps, a.found...)
	return a.found
}

// file is inspect for one who does not hold the lock.
func (a *audit) file(path string) program {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, file := a.inspect(path)
	return file
}

// noteGap is note for one who does not hold the lock.
func (a *audit) noteGap(pid int, path, why string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.note(pid, path, why)
}
