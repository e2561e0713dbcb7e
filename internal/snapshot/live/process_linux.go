package live

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// errEnded means that the process went away while we looked at it.
var errEnded = errors.New("it has ended")

// process is a snapshot in the making.
type process struct {
	*snapshot.Snapshot
	// tid is a thread that is alive. /proc shows nothing of a main thread that has exited.
	tid    int
	auxv   string
	memory *memory
	file   *os.File
}

// openProcess reads what can be read while the process runs.
func openProcess(pid, tid int) (*process, error) {
	p := &process{Snapshot: &snapshot.Snapshot{Process: pid, Program: threadName(pid)}, tid: tid, auxv: procText(tid, "auxv")}
	p.memory = &memory{readable: p.readable}
	p.Memory = p.memory
	var err error
	p.file, err = os.Open(procPath(tid, "mem"))
	p.memory.source = p.file
	p.Regions = snapshot.ParseMaps(procText(tid, "maps"))
	return p, err
}

// readable keeps us out of guard pages, which /proc would show, and of devices, where a read has effects.
func (p *process) readable(address uint64) bool {
	r := p.RegionAt(address)
	return r != nil && r.Readable &&
		(!strings.HasPrefix(r.Path, "/dev/") || r.Path == "/dev/zero" || strings.HasPrefix(r.Path, "/dev/shm/"))
}

// addThreads copies the registers of a frozen process.
func (p *process) addThreads(f *frozen) error {
	for _, e := range f.stops {
		thread, arch, err := readThread(e.tid)
		if errors.Is(err, unix.ESRCH) {
			continue
		} else if err != nil {
			return err
		}
		p.Arch, p.Threads = arch, append(p.Threads, thread)
	}
	for _, tid := range f.blocked {
		p.Arch = cmp.Or(p.Arch, archOf(tid))
		p.Threads = append(p.Threads, readBlockedThread(tid, p.Arch))
		p.Warnings = append(p.Warnings, fmt.Sprintf(
			"Thread %d is in a wait that cannot be interrupted, so only its pc and stack pointer are known.", tid))
	}
	if len(p.Threads) == 0 {
		return errEnded
	}
	return nil
}

// finish does the rest, which needs nothing to be stopped. It puts one thread first.
func (p *process) finish(first int, names map[int]string, finder *module.Finder) {
	slices.SortFunc(p.Threads, func(a, b *snapshot.Thread) int {
		switch first {
		case a.ID:
			return -1
		case b.ID:
			return 1
		}
		return cmp.Compare(a.ID, b.ID)
	})
	for _, thread := range p.Threads {
		if thread.Name = names[thread.ID]; thread.Name == "" {
			thread.Name = threadName(thread.ID)
		}
	}
	p.FindModules(finder, snapshot.Hints{Auxv: []byte(p.auxv), Certain: p.certainPaths})
}

// certainPaths leads to a file that its own path no longer does: it was deleted
// or replaced, or the process is in a container.
func (p *process) certainPaths(r snapshot.Region) []string {
	inRoot := procPath(p.tid, "root") + r.Path
	mapping := procPath(p.tid, fmt.Sprintf("map_files/%x-%x", r.Start, r.End))
	if !r.Deleted {
		// The path is ours already if the process has only changed its root.
		if _, err := os.Stat(inRoot); err != nil || mapped.SameFile(inRoot, r.Path) {
			return nil
		}
		return []string{inRoot}
	}
	// Only root may open map_files.
	if exe, _ := os.Readlink(procPath(p.tid, "exe")); exe == r.Path+" (deleted)" {
		return []string{procPath(p.tid, "exe")}
	}
	if _, err := os.Stat(mapping); err == nil {
		return []string{mapping}
	}
	return nil
}
