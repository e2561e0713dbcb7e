package live

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Capture is a snapshot in the making. Its maker adds the threads and their Arch.
type Capture struct {
	*snapshot.Snapshot
	// tid is a thread that is alive. /proc shows nothing of a main thread that has exited.
	tid    int
	auxv   string
	memory *memory
	file   *os.File
}

// Open reads what can be read while a process runs, through one of its threads.
// After an error the capture has no memory, but is of use all the same.
func Open(pid, tid int) (*Capture, error) {
	c := &Capture{Snapshot: &snapshot.Snapshot{Process: pid, Program: procfs.Name(pid)}, tid: tid, auxv: procfs.Text(tid, "auxv")}
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	c.Context = snapshot.Context{
		Time: time.Now(), Release: strings.TrimSpace("Linux " + string(release)), CommandLine: snapshot.JoinArguments(procfs.Text(tid, "cmdline")),
	}
	var err error
	c.file, err = os.Open(procfs.Path(tid, "mem"))
	c.memory = &memory{source: c.file, readable: c.readable}
	c.Memory = c.memory
	c.readMap()
	return c, err
}

// Close ends the reading of memory, but for the stacks that were copied.
func (c *Capture) Close() { _ = c.file.Close() }

// Through goes on by way of another thread, and reports whether that still runs the same program.
func (c *Capture) Through(tid int) (same bool) {
	c.tid = tid
	return procfs.Text(tid, "auxv") == c.auxv
}

func (c *Capture) readMap() { c.Regions = snapshot.ParseMaps(procfs.Text(c.tid, "maps")) }

// readable keeps us out of guard pages, which /proc would show, and of devices, where a read has effects.
func (c *Capture) readable(address uint64) bool {
	r := c.RegionAt(address)
	return r != nil && r.Readable &&
		(!strings.HasPrefix(r.Path, "/dev/") || r.Path == "/dev/zero" || strings.HasPrefix(r.Path, "/dev/shm/"))
}

// Finish does the rest, which needs nothing to be stopped. It puts one thread first.
func (c *Capture) Finish(first int, finder *locate.Finder) {
	slices.SortFunc(c.Threads, func(a, b *snapshot.Thread) int {
		switch first {
		case a.ID:
			return -1
		case b.ID:
			return 1
		}
		return cmp.Compare(a.ID, b.ID)
	})
	for _, thread := range c.Threads {
		if thread.Name == "" {
			thread.Name = procfs.Name(thread.ID)
		}
	}
	c.noteLife()
	c.FindModules(finder, snapshot.Hints{Auxv: []byte(c.auxv), Certain: c.certainPaths})
}

// certainPaths leads to a file that its own path no longer does: it was deleted
// or replaced, or the process is in a container.
func (c *Capture) certainPaths(r snapshot.Region) []string {
	inRoot := procfs.Path(c.tid, "root") + r.Path
	mapping := procfs.Path(c.tid, fmt.Sprintf("map_files/%x-%x", r.Start, r.End))
	if !r.Deleted {
		// The path is ours already if the process has only changed its root.
		if _, err := os.Stat(inRoot); err != nil || mapped.SameFile(inRoot, r.Path) {
			return nil
		}
		return []string{inRoot}
	}
	// Only root may open map_files.
	if exe, _ := os.Readlink(procfs.Path(c.tid, "exe")); exe == r.Path+" (deleted)" {
		return []string{procfs.Path(c.tid, "exe")}
	}
	if _, err := os.Stat(mapping); err == nil {
		return []string{mapping}
	}
	return nil
}
