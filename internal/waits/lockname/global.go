package lockname

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/value"
)

// largestLock is the size of the largest kind of lock, and smallestRecord is less than any record of the program's that holds one.
const largestLock, smallestRecord = 64, 16

// InGlobals names a lock that is, or is in, a variable with a symbol. frames are the waiter's own, and may be none.
// If the result is not exact, it has an offset in place of a member.
func InGlobals(s *snapshot.Snapshot, address uint64, frames []*value.Frame) (name string, exact bool) {
	g, ok := globalAt(s, address)
	if !ok {
		return "", false
	}
	offset := address - g.start
	isWhole := offset == 0 && g.size <= largestLock || g.size <= smallestRecord
	if name := search(address, g.typed(frames, !isWhole)); name != "" {
		return name, true
	}
	if offset == 0 || isWhole {
		return g.name, isWhole
	}
	return fmt.Sprintf("%s+%#x", g.name, offset), false
}

// ThroughGlobals names a lock by a variable that points at it, or at the object that it is in. That must be in the waiter's own module.
func ThroughGlobals(s *snapshot.Snapshot, address uint64, frames []*value.Frame) string {
	const mostScanned, largestObject, mostTried = 1 << 20, 4096, 8
	if len(frames) == 0 {
		return ""
	}
	m, size, tried := frames[0].Module, uint64(s.Arch.PointerSize), 0
	for _, segment := range m.Image().Segments {
		if !segment.Writable {
			continue
		}
		start := (segment.Address + m.Bias + size - 1) &^ (size - 1)
		data := snapshot.Read(s, start, int(min(segment.Size, mostScanned)))
		for offset := uint64(0); offset+size <= uint64(len(data)) && tried < mostTried; offset += size {
			pointer := s.Arch.Untag(s.Arch.Order.Uint(data[offset:][:size]))
			if address-pointer >= largestObject {
				continue
			}
			tried++
			g, ok := globalAt(s, start+offset)
			if !ok {
				continue
			}
			if name := search(address, g.typed(frames, false)); name != "" {
				return name
			} else if pointer == address && g.size == size {
				return g.name
			}
		}
	}
	return ""
}

// Variable returns the name and address of the variable with a symbol that holds an address, or no name.
// Its type is nil unless it is declared in the file that the frame is in.
func Variable(s *snapshot.Snapshot, address uint64, frame *value.Frame) (name string, start uint64, t *debuginfo.Type) {
	g, ok := globalAt(s, address)
	if !ok {
		return "", 0, nil
	}
	if typed := g.typed([]*value.Frame{frame}, false); len(typed) > 0 {
		t = typed[0].Type
	}
	return g.name, g.start, t
}

// global is a variable that has a symbol.
type global struct {
	module      *module.Module
	name        string
	start, size uint64
}

// suffixes matches what GCC and LLVM add to a static variable's name to make it unique.
var suffixes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\.(\d+|llvm|lto_priv))+$`) })

func globalAt(s *snapshot.Snapshot, address uint64) (global, bool) {
	m := s.ModuleAt(address)
	if m == nil {
		return global{}, false
	}
	found, ok := m.Image().Symbols().At(address - m.Bias)
	name := strings.ReplaceAll(symbol.Demangle(suffixes().ReplaceAllString(found.Name, "")), "(anonymous namespace)::", "")
	return global{m, name, found.Address + m.Bias, found.Size}, ok && found.Data
}

// typed returns the variable with its type, if a file that one of the frames is in declares it. To search all the module's files is slow.
func (g global) typed(frames []*value.Frame, inAllFiles bool) []path {
	var directories []debuginfo.Directory
	table := g.module.Image().Symbols()
	for _, frame := range frames {
		if frame.Module == g.module {
			directories = append(directories, table.Surroundings(frame.Offset(), 0).Names)
		}
	}
	if inAllFiles && len(directories) > 0 {
		directories = append(directories, table.Directory())
	}
	for _, directory := range directories {
		if directory == nil {
			continue
		}
		for declared := range directory.Find(debuginfo.SplitName(g.name)) {
			if declared.Role != debuginfo.Object || declared.Type == nil {
				continue
			}
			// A declaration has no location, and another file may have a static variable of the same name.
			at, isPlaced := frames[0].Global(g.module, &declared).Address()
			if isPlaced && at == g.start || !isPlaced && declared.External && declared.Type.Size == g.size {
				return []path{{frames[0].InMemory(g.start, declared.Type), g.name, "."}}
			}
		}
	}
	return nil
}
