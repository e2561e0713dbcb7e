package process

import (
	"bytes"
	"maps"
	"os"
	"slices"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// breakpoints are those in one process's code.
type breakpoints struct {
	pid int
	// wanted are those that the guide asked for, and hooks those that are hit when the process loads libraries.
	wanted, hooks map[uint64]bool
	// original keeps every byte that was ever replaced, since a thread may hit a
	// breakpoint just before it is removed.
	original map[uint64]byte
}

func newBreakpoints(pid int) *breakpoints { return &breakpoints{pid: pid, original: map[uint64]byte{}} }

// copyFor returns the breakpoints that a child inherits. The parent may be nil.
func (b *breakpoints) copyFor(child int) *breakpoints {
	if b == nil {
		return newBreakpoints(child)
	}
	return &breakpoints{child, maps.Clone(b.wanted), maps.Clone(b.hooks), maps.Clone(b.original)}
}

func (b *breakpoints) isOurs(address uint64) bool {
	_, replaced := b.original[address]
	return replaced
}

// needs reports whether there is a reason to stop at an address. A child of vfork
// shares its parent's code, so a goal counts in every process that has it.
func (g *guided) needs(b *breakpoints, address uint64) bool {
	for _, t := range g.threads {
		if slices.Contains(t.goals, address) && (t.code == b || b.isOurs(address)) {
			return !g.done
		}
	}
	return !g.done && (b.wanted[address] || b.hooks[address])
}

func (g *guided) isLifted(b *breakpoints, address uint64) bool {
	for _, t := range g.threads {
		if t.code == b && t.stepping && t.from == address {
			return true
		}
	}
	return false
}

func (g *guided) updateAll(b *breakpoints) {
	g.update(b, slices.Concat(slices.Collect(maps.Keys(b.original)), slices.Collect(maps.Keys(b.wanted)), slices.Collect(maps.Keys(b.hooks)))...)
}

// update puts a breakpoint at each address that needs one, and takes it from the
// others. It works while the process runs, and does nothing if that has ended.
func (g *guided) update(b *breakpoints, addresses ...uint64) {
	addresses = slices.DeleteFunc(slices.Clone(addresses), func(address uint64) bool {
		return address == 0 || !b.isOurs(address) && !g.needs(b, address)
	})
	if len(addresses) == 0 {
		return
	}
	memory, err := os.OpenFile(procfs.Path(g.liveThread(b), "mem"), os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer memory.Close()
	breakpoint := ptrace.Host().Tracing.Breakpoint
	for _, address := range addresses {
		var now [1]byte
		if _, err := memory.ReadAt(now[:], int64(address)); err != nil {
			continue
		}
		switch needed := g.needs(b, address) && !g.isLifted(b, address); {
		case needed && now[0] != breakpoint:
			b.original[address] = now[0]
			_, _ = memory.WriteAt([]byte{breakpoint}, int64(address))
		case !needed && now[0] == breakpoint && b.isOurs(address):
			_, _ = memory.WriteAt([]byte{b.original[address]}, int64(address))
		}
	}
}

// liveThread returns a thread through which a process's memory can be reached, even if its first has exited.
func (g *guided) liveThread(b *breakpoints) int {
	for tid, t := range g.threads {
		if t.code == b {
			return tid
		}
	}
	return b.pid
}

// unpatched is memory as it would be without breakpoints.
type unpatched struct {
	snapshot.Memory
	breakpoints *breakpoints
}

// View implements snapshot.Memory.
func (u unpatched) View(address uint64) []byte {
	data := u.Memory.View(address)
	breakpoint, copied := ptrace.Host().Tracing.Breakpoint, false
	for i := 0; ; i++ {
		distance := bytes.IndexByte(data[i:], breakpoint)
		if distance < 0 {
			return data
		}
		if i += distance; !u.breakpoints.isOurs(address + uint64(i)) {
			continue
		}
		if !copied {
			data, copied = slices.Clone(data), true
		}
		data[i] = u.breakpoints.original[address+uint64(i)]
	}
}

// loaderHooks returns the program's entry, by which its libraries are loaded, and
// the function that glibc's and musl's loaders call for debuggers after dlopen.
func loaderHooks(s *snapshot.Snapshot) (hooks []uint64) {
	for _, m := range s.Modules {
		image := m.Image()
		if m.Main && image.NeedsLoader {
			hooks = append(hooks, image.Entry+m.Bias)
		}
		if hook, ok := image.Export(module.LoaderHook); ok {
			hooks = append(hooks, hook+m.Bias)
		}
	}
	return hooks
}
