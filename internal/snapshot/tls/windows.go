package tls

import (
	"errors"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

// The words of a thread environment block.
const (
	tebSelf      = 6
	tebBlocks    = 11
	tebLastError = 13
	// wow64TEB is how far a 32-bit thread's TEB is after the 64-bit one, which is what a 64-bit tool is told of.
	wow64TEB = 0x2000
)

// teb returns the address of the thread's, or zero if the dump lacks it.
func (s *Storage) teb(thread *snapshot.Thread) uint64 {
	for _, teb := range []uint64{thread.Pointer, thread.Pointer + wow64TEB} {
		if thread.Pointer != 0 && s.follow(teb, tebSelf*s.word) == teb {
			return teb
		}
	}
	return 0
}

func (s *Storage) windowsBlock(thread *snapshot.Thread, m *module.Module) uint64 {
	variable, ok := m.Image().ThreadIndex()
	index, readable := s.snap.Uint(variable+m.Bias, 4)
	if !ok || !readable {
		return 0
	}
	return s.follow(s.follow(s.teb(thread), tebBlocks*s.word), index*s.word)
}

// LastError returns the address of what GetLastError returns.
func (s *Storage) LastError(thread *snapshot.Thread) (uint64, error) {
	if s.snap.System != system.Windows {
		return 0, errors.New("only Windows has a last error; print errno")
	}
	if teb := s.teb(thread); teb != 0 {
		return teb + tebLastError*s.word, nil
	}
	return 0, errUnknown
}
