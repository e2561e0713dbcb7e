package diagnose

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/diagnose/lastwords"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot/tls"
)

// mostSearched bounds the stack that is searched for an exception. The runtimes' own frames take a few pages.
const mostSearched = 64 << 10

// heldWords yields what the innermost frames have in their registers and on the stack.
func (e *evidence) heldWords(yield func(uint64) bool) {
	frames := e.innermost()
	for _, frame := range frames {
		for register := range cpu.Register(cpu.MaxRegisters) {
			if frame.State != nil && !yield(frame.State.Registers.Value(register)) {
				return
			}
		}
	}
	for at := e.sp(); at < frames[len(frames)-1].SP && at-e.sp() < mostSearched; at += uint64(e.snapshot.Arch.PointerSize) {
		if !yield(e.word(at, 0)) {
			return
		}
	}
}

// threadLocalWords yields what is at each of threadLocals.
func (e *evidence) threadLocalWords(yield func(uint64) bool) {
	for at := range e.threadLocals {
		if !yield(e.word(at, 0)) {
			return
		}
	}
}

// threadLocals yields the addresses of the first words of the thread's storage in each module of the innermost
// frames. A C++ runtime keeps its list of caught exceptions there, with no symbol if it is stripped.
func (e *evidence) threadLocals(yield func(uint64) bool) {
	const mostWords = 16
	storage, seen := tls.New(e.snapshot), map[*module.Module]bool{nil: true}
	for _, frame := range e.innermost() {
		if seen[frame.Module] {
			continue
		}
		seen[frame.Module] = true
		block, err := storage.Block(e.stacks[0].Thread, frame.Module)
		for i := 0; i < mostWords && err == nil; i++ {
			if !yield(block + uint64(i*e.snapshot.Arch.PointerSize)) {
				return
			}
		}
	}
}

// isUnwindingBehind reports whether another exception had yet to reach its handler when one was
// caught. The runtime's __cxa_eh_globals points at the last that was caught, and then counts those.
func (e *evidence) isUnwindingBehind(caught lastwords.Header) bool {
	size := uint64(e.snapshot.Arch.PointerSize)
	for at := range e.threadLocals {
		// The header of libc++abi may start two words earlier.
		if caught.Address-e.word(at, 0) <= 2*size {
			uncaught, _ := e.snapshot.Uint(at+size, 4)
			return int32(uncaught) > 0
		}
	}
	return false
}

// lastCaught returns the last to be caught of the exceptions that some words point to.
func (e *evidence) lastCaught(words iter.Seq[uint64]) (lastwords.Header, bool) {
	layout := e.snapshot.Convention().Exception
	var caught []lastwords.Header
	outer := map[uint64]bool{}
	for pointer := range words {
		// The header of libc++abi may start two words earlier.
		fromHeader := pointer + layout.Unwind
		for _, unwindException := range []uint64{pointer, fromHeader, fromHeader + 2*uint64(e.snapshot.Arch.PointerSize), fromHeader - layout.Object} {
			if header, ok := lastwords.HeaderAt(e.snapshot, unwindException); ok && header.IsCaught() {
				caught = append(caught, header)
				outer[header.Outer()] = outer[header.Outer()] || header.Outer() != header.Address
			}
		}
	}
	if i := slices.IndexFunc(caught, func(h lastwords.Header) bool { return !outer[h.Address] }); i >= 0 {
		return caught[i], true
	}
	return lastwords.Header{}, false
}

// dispatchedByMSVC finds the record of one of MSVC's exceptions on the stack.
// Its parameters are a magic number, the object and its ThrowInfo.
func (e *evidence) dispatchedByMSVC() (lastwords.Exception, bool) {
	const magic, magicMask = 0x19930520, ^uint64(3)
	word := uint64(e.snapshot.Arch.PointerSize)
	for record := e.sp(); record-e.sp() < mostSearched; record += word {
		// After the code and the flags come two pointers and a count.
		parameters := record + 8 + 3*word
		if code, _ := e.snapshot.Uint(record, 4); code == exceptionMSVC && e.word(parameters, 0)&magicMask == magic {
			return lastwords.ThrownByMSVC(e.snapshot, e.word(parameters, 1), e.word(parameters, 2)), true
		}
	}
	return lastwords.Exception{}, false
}
