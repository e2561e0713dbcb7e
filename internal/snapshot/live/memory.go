// Package live turns a process that is running here into a Snapshot: its memory, its
// map and its modules. Package process stops it, and supplies its threads.
package live

import (
	"io"
	"sync"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// memory is a process's memory, read a page at a time and kept.
type memory struct {
	// stacks were copied while the process stood still, and come first.
	stacks snapshot.Blocks
	// copies holds each of them by its thread's ID.
	copies map[int]snapshot.Block
	source io.ReaderAt
	// readable says whether the source may be asked for an address.
	readable func(address uint64) bool

	mu    sync.Mutex
	pages map[uint64][]byte
}

// View implements snapshot.Memory.
func (m *memory) View(address uint64) []byte {
	if data := m.stacks.View(address); data != nil {
		return data
	}
	page := m.page(address &^ (module.PageSize - 1))
	if page == nil {
		return nil
	}
	return page[address%module.PageSize:]
}

func (m *memory) page(address uint64) []byte {
	if !m.readable(address) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	page, known := m.pages[address]
	if !known {
		page = make([]byte, module.PageSize)
		if _, err := m.source.ReadAt(page, int64(address)); err != nil {
			page = nil
		}
		if m.pages == nil {
			m.pages = map[uint64][]byte{}
		}
		m.pages[address] = page
	}
	return page
}
