// Package tls finds thread-local storage. Each module has a block of it in each thread, and
// debug info gives a variable as an offset in that block.
//
// The program's own block lies where the CPU's ABI puts it. For the others the C library keeps a vector
// in each thread. Many dumps lack the thread pointer, so the library's own record of the thread stands in for it.
package tls

import (
	stdelf "debug/elf"
	"errors"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

// ErrUnused means that the thread has not touched a library's thread-locals, and so has no block of them.
var ErrUnused = errors.New("this thread has not used the library's thread-locals yet")

var errUnknown = errors.New("the dump does not show where this thread's own storage is")

// Storage is that of one process. It is safe for concurrent use.
type Storage struct {
	snap  *snapshot.Snapshot
	word  uint64
	glibc func() *glibc
	// muslRecords leads from a thread's ID to musl's record of it.
	muslRecords func() map[int]uint64
	blocks      parallel.Memo[owner, block]
}

type owner struct {
	thread *snapshot.Thread
	module *module.Module
}

type block struct {
	address uint64
	err     error
}

// New reads nothing until it is asked.
func New(snap *snapshot.Snapshot) *Storage {
	s := &Storage{snap: snap, word: uint64(snap.Arch.PointerSize)}
	s.glibc, s.muslRecords = sync.OnceValue(s.findGlibc), sync.OnceValue(s.findMuslRecords)
	return s
}

// Block returns the address of a module's block in a thread.
func (s *Storage) Block(thread *snapshot.Thread, m *module.Module) (uint64, error) {
	found := s.blocks.Get(owner{thread, m}, func(owner) block {
		address, err := s.findBlock(thread, m)
		if err == nil && address == 0 {
			err = errUnknown
		}
		return block{s.snap.Arch.Wrap(address), err}
	})
	return found.address, found.err
}

// findBlock returns zero if it cannot tell.
func (s *Storage) findBlock(thread *snapshot.Thread, m *module.Module) (uint64, error) {
	if s.snap.System == system.Windows {
		return s.windowsBlock(thread, m), nil
	}
	pointer := s.threadPointer(thread)
	switch {
	case pointer == 0:
		return 0, nil
	case m.Main:
		return s.programBlock(pointer, m), nil
	}
	if slot, ok := s.glibc().slotOf(m); ok {
		return s.glibc().block(pointer, slot)
	}
	return s.blockByOrder(pointer, m), nil
}

// threadPointer returns zero if it is unknown.
func (s *Storage) threadPointer(thread *snapshot.Thread) uint64 {
	switch {
	case thread.Pointer != 0:
		return thread.Pointer - s.snap.Arch.Linux.Threads.Offset
	case s.glibc() != nil:
		return s.glibc().threadPointers()[thread.ID]
	case s.snap.Arch.Linux.Threads.Below:
		return s.muslRecords()[thread.ID]
	}
	return 0
}

func (s *Storage) programBlock(pointer uint64, m *module.Module) uint64 {
	file := s.snap.ProgramHeaders(m)
	if file == nil || file.Segment(stdelf.PT_TLS) == nil {
		return 0
	}
	// The block keeps the alignment that its first byte has in the file.
	segment, abi := file.Segment(stdelf.PT_TLS), &s.snap.Arch.Linux.Threads
	mask := max(segment.Alignment, 1) - 1
	if abi.Below {
		padding := -(segment.Address + segment.MemorySize) & mask
		return pointer - segment.MemorySize - padding
	}
	gap := abi.GapWords * s.word
	return pointer + gap + (segment.Address-gap)&mask
}

// blockByOrder counts the modules that have a block, since loaders number them as they come.
// Only musl never uses a number again. With others, that holds for those that came with the program.
func (s *Storage) blockByOrder(pointer uint64, wanted *module.Module) uint64 {
	abi, musl := &s.snap.Arch.Linux.Threads, slices.ContainsFunc(s.snap.Modules, (*module.Module).IsMusl)
	vectorWord, entrySize, order := abi.MuslVectorWord, s.word, s.snap.LoadOrder()
	if !musl {
		loader := slices.IndexFunc(order, func(m *module.Module) bool { return m != nil && module.IsLoader(m.Path) })
		vectorWord, entrySize, order = abi.VectorWord, 2*s.word, order[:max(loader, 0)]
	}
	var number uint64
	for _, m := range order {
		if m == nil || s.snap.ProgramHeaders(m) == nil {
			break
		}
		if segment := s.snap.ProgramHeaders(m).Segment(stdelf.PT_TLS); segment == nil || segment.MemorySize == 0 {
			continue
		}
		if number++; m == wanted {
			entry := s.follow(s.follow(pointer, uint64(vectorWord)*s.word), number*entrySize)
			if musl && entry != 0 {
				entry -= abi.MuslBlockOffset
			}
			return entry
		}
	}
	return 0
}

// follow returns the pointer at an offset from an address: zero if it cannot be read, or if the address is zero.
func (s *Storage) follow(address, offset uint64) uint64 {
	if address == 0 {
		return 0
	}
	pointer, _ := s.snap.Pointer(s.snap.Arch.Wrap(address + offset))
	return pointer
}

// Errno returns the address of a thread's errno.
func (s *Storage) Errno(thread *snapshot.Thread) (uint64, error) {
	if s.snap.System == system.Windows {
		return 0, errors.New("the C runtime of Windows keeps errno where only its own code can find it; $err is what GetLastError returns")
	}
	for _, m := range s.cLibrary() {
		for _, name := range []string{"errno", "__libc_errno"} {
			if found := m.Image().Symbols().ThreadLocals(name); len(found) > 0 {
				block, err := s.Block(thread, m)
				return block + found[0].Address, err
			}
		}
	}
	if address := s.muslErrno(thread); address != 0 {
		return address, nil
	}
	return 0, errUnknown
}

// cLibrary returns the modules that make up the C library or, if it is linked statically, the program.
func (s *Storage) cLibrary() []*module.Module {
	parts := slices.DeleteFunc(slices.Clone(s.snap.Modules), func(m *module.Module) bool {
		return !module.IsCLibrary(m.Path) && !module.IsLoader(m.Path) && !isLibpthread(m.Path)
	})
	if len(parts) > 0 {
		return parts
	}
	return slices.DeleteFunc(slices.Clone(s.snap.Modules), func(m *module.Module) bool { return !m.Main })
}
