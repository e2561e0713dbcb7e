package lastwords

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

const (
	// maxHookFrame bounds the frames of the function that calls a panic's hook, and of its caller. They take 300 bytes or less.
	maxHookFrame = 1024
	// maxHeapSearch bounds the memory that is searched for a panic that was unwinding.
	maxHeapSearch = 256 << 20
)

// Panic is a Rust panic. What is not known is zero.
type Panic struct {
	// Message is empty if the payload is not a string.
	Message string
	File    string
	Line    int
}

// PanicIn reads the innermost panic that some frames have begun, and have not yet started to unwind for.
//
// The hook is told of a panic by a structure that holds the payload, as a &dyn Any, next to a
// &Location. That stays in the frame of the hook's caller, and the payload in the frame above.
func PanicIn(s *snapshot.Snapshot, frames []unwind.Frame) (Panic, bool) {
	p := processOf(s)
	var bounds []uint64
	for i := range frames {
		if frames[i].SP != 0 {
			bounds = append(bounds, frames[i].SP)
		}
	}
	for i := 0; i+2 < len(bounds); i++ {
		low, above, high := bounds[i], bounds[i+1], bounds[i+2]
		if above-low > maxHookFrame || high-above > maxHookFrame {
			continue
		}
		for at := low; at < above; at += p.wordSize {
			if payload := p.word(at, 0); payload < above || payload >= high || !p.isAnyTable(p.word(at, 1)) {
				continue
			}
			// The compiler orders the fields, and in old releases the format's arguments are among them.
			for _, field := range []int{2, 3, -1, -2} {
				if found, ok := p.location(p.word(at, field)); ok {
					found.Message = p.payload(at)
					return found, true
				}
			}
		}
	}
	return Panic{}, false
}

// PanicPayloadIn reads the payload that starts the frame of the panic handler's closure, given
// its bounds: a &str, or a pointer to the format's arguments and the String that was made of them.
func PanicPayloadIn(s *snapshot.Snapshot, low, high uint64) string {
	p := processOf(s)
	if low == high {
		return ""
	}
	if p.word(low, 0)-high < maxHookFrame {
		return p.rustString(low + p.wordSize)
	}
	return p.staticStr(low)
}

// PanicAt reads a panic that is unwinding, by its _Unwind_Exception. That does not keep the place.
func PanicAt(s *snapshot.Snapshot, unwindException uint64) (Panic, bool) {
	// The unwinder's own part differs between systems, and is 22 words on ARM.
	const mostWords = 26
	p := processOf(s)
	if !isRustClass(classAt(s, unwindException)) {
		return Panic{}, false
	}
	for at := unwindException + 8; at < unwindException+mostWords*p.wordSize; at += p.wordSize {
		if p.isAnyTable(p.word(at, 1)) {
			return Panic{Message: p.payload(at)}, true
		}
	}
	return Panic{}, true
}

// PanicUnwinding finds the panic that is on its way to the innermost of a thread's frames that one is.
// Code that refuses to let a panic pass drops the only pointer to it, so the heap is searched.
func PanicUnwinding(s *snapshot.Snapshot, frames []unwind.Frame) (found Panic, ok bool) {
	p, innermost := processOf(s), len(frames)
	for at := range p.rustExceptions {
		sp := p.handlerOf(at)
		if i := slices.IndexFunc(frames[:innermost], func(f unwind.Frame) bool { return f.SP == sp }); i >= 0 && sp != 0 {
			found, ok = PanicAt(s, at)
			innermost = i
		}
	}
	return found, ok
}

// rustExceptions yields the addresses in the heap at which the class of a Rust exception is.
func (p process) rustExceptions(yield func(uint64) bool) {
	budget := uint64(maxHeapSearch)
	for _, region := range p.Regions {
		for at := region.Start; region.Writable && (region.Path == "" || region.Path == "[heap]"); {
			data := p.Memory.View(at)
			if data = data[:min(uint64(len(data)), region.End-at, budget)]; len(data) == 0 {
				break
			}
			for i := 0; i+8 <= len(data); i += 8 {
				if isRustClass(string(data[i:i+8])) && !yield(at+uint64(i)) {
					return
				}
			}
			at, budget = at+uint64(len(data)), budget-uint64(len(data))
		}
	}
}

// isRustClass takes either order, since some releases store the class as text and others as a number.
func isRustClass(class string) bool { return class == "MOZ\x00RUST" || class == "TSUR\x00ZOM" }

// handlerOf returns the stack pointer of the frame that an _Unwind_Exception is on its way to.
func (p process) handlerOf(unwindException uint64) uint64 {
	if p.Convention().Exception.ClassIsText {
		const barrierCache = 32 // in ARM's EHABI
		return p.word(unwindException+barrierCache, 0)
	}
	return p.word(unwindException+8, 2)
}

// FailedAllocation returns the size in the Layout that is all that a frame holds, given its bounds.
func FailedAllocation(s *snapshot.Snapshot, low, high uint64) (size uint64, ok bool) {
	const maxAlignment, layoutAndLinks = 1 << 29, 4
	p := processOf(s)
	isAlignment := func(n uint64) bool { return n != 0 && n&(n-1) == 0 && n <= maxAlignment }
	alignment, size := p.word(low, 0), p.word(low, 1)
	return size, high-low == layoutAndLinks*p.wordSize && isAlignment(alignment) && size > 0
}

// isAnyTable reports whether an address is that of a virtual table of dyn Any: a destructor if there is one, a size, an alignment, and type_id.
func (p process) isAnyTable(table uint64) bool {
	const maxPayload = 1 << 16
	if p.ModuleAt(table) == nil {
		return false
	}
	isCode := func(pointer uint64) bool { return p.IsCode(p.PlaceOf(pointer).Address) }
	destructor, size, alignment := p.word(table, 0), p.word(table, 1), p.word(table, 2)
	return size < maxPayload && alignment != 0 && alignment&(alignment-1) == 0 && size%alignment == 0 &&
		(destructor == 0 || isCode(destructor)) && isCode(p.word(table, 3))
}

// payload returns the text of a dyn Any, if that is a &str or a String.
func (p process) payload(fatPointer uint64) string {
	object, table := p.word(fatPointer, 0), p.word(fatPointer, 1)
	switch words := p.word(table, 1) / p.wordSize; {
	case p.word(table, 2) != p.wordSize:
	case words == 2:
		return p.staticStr(object)
	case words == 3:
		return p.rustString(object)
	}
	return ""
}

func (p process) staticStr(object uint64) string {
	if p.ModuleAt(p.word(object, 0)) == nil {
		return ""
	}
	return p.utf8Text(p.word(object, 0), p.word(object, 1))
}

// rustString reads a String. Its length is last, but its pointer and its capacity have changed places between releases.
func (p process) rustString(object uint64) string {
	one, other, size := p.word(object, 0), p.word(object, 1), p.word(object, 2)
	if size > min(one, other) {
		return ""
	}
	return p.utf8Text(max(one, other), size)
}

func (p process) utf8Text(text, size uint64) string {
	if size <= maxMessage && !utf8.Valid(snapshot.Read(p, text, int(size))) {
		return ""
	}
	return p.counted(text, size)
}

// location reads a core::panic::Location: a file's name, a line and a column.
func (p process) location(address uint64) (Panic, bool) {
	if p.ModuleAt(address) == nil {
		return Panic{}, false
	}
	file, line := p.counted(p.word(address, 0), p.word(address, 1)), p.uint32(address+2*p.wordSize)
	return Panic{File: file, Line: int(line)}, line > 0 && (strings.HasSuffix(file, ".rs") || file == "<anon>") || file == "<redacted>"
}
