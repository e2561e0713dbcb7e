package value

import (
	"bytes"
	"slices"
	"sync"
	"unicode"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Limits of the search. The kernel allows a program 6 MB of arguments and environment.
const (
	maxStartupBlock = 8 << 20
	maxVariables    = 1 << 16
	maxEntryLength  = 128 << 10
)

// stretch is a range of addresses.
type stretch struct{ start, end uint64 }

func (s stretch) holds(address uint64) bool { return address >= s.start && address < s.end }

func (s stretch) overlaps(address, size uint64) bool {
	return address < s.end && address+size > s.start && s.start < s.end
}

// startup is what the kernel left at the top of the first thread's stack.
type startup struct {
	// stack is that whole region, and strings the environment's part of it.
	stack, strings stretch
	// random is the address of the bytes that the stack protector's canary comes from.
	random uint64
}

// Environment knows which memory holds the environment, so that it is never shown.
type Environment struct {
	snap      *snapshot.Snapshot
	startup   func() startup
	stretches func() []stretch
}

func newEnvironment(snap *snapshot.Snapshot) *Environment {
	e := &Environment{snap: snap}
	e.startup = sync.OnceValue(e.findStartup)
	e.stretches = sync.OnceValue(func() []stretch { return append(e.entries(), e.startup().strings) })
	return e
}

// OnFirstStack reports whether an address is in the stack that the kernel gave the process.
func (e *Environment) OnFirstStack(address uint64) bool { return e.startup().stack.holds(address) }

// Random returns the address of the kernel's random bytes, or zero.
func (e *Environment) Random() uint64 { return e.startup().random }

// Holds reports whether an address is in one of the environment's strings.
func (e *Environment) Holds(address uint64) bool {
	return slices.ContainsFunc(e.stretches(), func(s stretch) bool { return s.holds(address) })
}

// before returns how many of size bytes at an address come before the environment.
func (e *Environment) before(address uint64, size int) int {
	for _, s := range e.stretches() {
		if s.overlaps(address, uint64(size)) {
			size = int(max(s.start, address) - address)
		}
	}
	return size
}

// mayHold reports whether a string is part of a NAME=value entry, in a dump
// that does not say where the environment is.
func (e *Environment) mayHold(address, width uint64) bool {
	if e.startup().strings.end != 0 {
		return false
	}
	printable := func(at uint64) bool {
		c, ok := e.snap.Uint(at, int(width))
		return ok && c >= ' '
	}
	for limit := address - min(address, 32<<10); address > limit && printable(address-width); {
		address -= width
	}
	var name []rune
	for ; printable(address) && len(name) < maxCharacters; address += width {
		c, _ := e.snap.Uint(address, int(width))
		if c == '=' {
			return slices.ContainsFunc(name, unicode.IsUpper) && !slices.Contains(name, ' ')
		}
		name = append(name, rune(c))
	}
	return false
}

// entries lists the strings that the C library's environ points at, which
// include those that setenv has put on the heap.
func (e *Environment) entries() (stretches []stretch) {
	size := uint64(e.snap.Arch.PointerSize)
	for _, m := range e.snap.Modules {
		if !e.snap.System.HasUnixLayout() || !m.Main && !module.IsCLibrary(m.Path) {
			continue
		}
		symbols := m.Image().Symbols()
		for _, s := range slices.Concat(symbols.Named("__environ"), symbols.Named("environ")) {
			table, _ := e.snap.Pointer(s.Address + m.Bias)
			for ; table != 0 && len(stretches) < maxVariables; table += size {
				entry, _ := e.snap.Pointer(table)
				if entry == 0 {
					break
				}
				if !e.startup().strings.holds(entry) {
					stretches = append(stretches, stretch{entry, e.endOfString(entry)})
				}
			}
		}
	}
	return stretches
}

func (e *Environment) endOfString(address uint64) uint64 {
	for limit := address + maxEntryLength; address < limit; {
		data := e.snap.View(address)
		if n := bytes.IndexByte(data[:min(len(data), maxEntryLength)], 0); n >= 0 || len(data) == 0 {
			return address + uint64(n+1)
		}
		address += uint64(len(data))
	}
	return address
}

func (e *Environment) findStartup() startup {
	for _, region := range slices.Backward(e.snap.Regions) {
		if !e.snap.System.HasUnixLayout() || region.Path != "" && region.Path != "[stack]" {
			continue
		}
		// In a damaged dump a region may be anywhere, and a search down from its end must not pass zero.
		if region.Start < module.PageSize || region.End <= region.Start {
			continue
		}
		// The first stack ends with the program's path and a null pointer.
		if top, _ := e.snap.Uint(region.End-16, 8); top == 0 {
			continue
		}
		if found, ok := e.readStartup(stretch{region.Start, region.End}); ok {
			return found
		}
	}
	return startup{}
}

// readStartup reads, from low addresses to high: argc, argv, envp, the auxiliary
// vector, and then the strings of argv and of envp. It starts from the vector,
// which the program never changes.
func (e *Environment) readStartup(stack stretch) (startup, bool) {
	const atPageSize, atRandom, maxKey = 6, 25, 64
	size := uint64(e.snap.Arch.PointerSize)
	floor := stack.end - min(stack.end-stack.start, maxStartupBlock)
	word := func(at uint64) uint64 {
		value, _ := e.snap.Pointer(at)
		return value
	}
	at := stack.end - 4*size
	for ; at > floor; at -= size {
		if word(at) == atPageSize && slices.Contains([]uint64{4 << 10, 16 << 10, 64 << 10}, word(at+size)) {
			break
		}
	}
	if at <= floor {
		return startup{}, false
	}
	found := startup{stack: stack, strings: stretch{at, stack.end}}
	for key := at; word(key) != 0 && word(key) < maxKey; key += 2 * size {
		if word(key) == atRandom {
			found.random = word(key + size)
		}
	}
	for at > floor && word(at-2*size) != 0 && word(at-2*size) < maxKey {
		at -= 2 * size
	}
	// Pointers are null or large, so the first small number below them is argc.
	for at -= size; at > floor && (word(at) == 0 || word(at) >= maxVariables); {
		at -= size
	}
	for i := range min(word(at), maxVariables) {
		if argument := word(at + (i+1)*size); stack.holds(argument) {
			found.strings.start = max(found.strings.start, e.endOfString(argument))
		}
	}
	return found, true
}
