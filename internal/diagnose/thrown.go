package diagnose

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/msvcname"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
)

// The words that start the Itanium C++ ABI's __cxa_exception, which is the header of a thrown object.
const (
	typeField             = 0
	terminateHandlerField = 3
	handlerCountField     = 5
)

// mostSearched bounds the stack that is searched for an exception. The runtimes' own frames take a few pages.
const mostSearched = 64 << 10

// exceptionsBeingHandled yields the headers of the caught exceptions that the
// innermost frames point to. The thread's own list of them is in thread-local
// storage, which dumps do not locate.
func (e *evidence) exceptionsBeingHandled(yield func(header uint64) bool) {
	frames, layout := e.innermost(), e.snapshot.Convention().Exception
	word := uint64(e.snapshot.Arch.PointerSize)
	offer := func(pointer uint64) bool {
		for _, header := range []uint64{pointer - layout.Unwind, pointer, pointer - layout.Object} {
			if e.exceptionClass(header) == nil {
				continue
			}
			if handlers, _ := e.snapshot.Uint(header+handlerCountField*word, 4); int32(handlers) > 0 && !yield(header) {
				return false
			}
		}
		return true
	}
	for _, frame := range frames {
		for register := range cpu.Register(cpu.MaxRegisters) {
			if frame.State != nil && !offer(frame.State.Registers.Value(register)) {
				return
			}
		}
	}
	for at := e.sp(); at < frames[len(frames)-1].SP && at-e.sp() < mostSearched; at += word {
		if !offer(e.word(at, 0)) {
			return
		}
	}
}

// exceptionClass returns the eight characters that mark a C++ exception, or nil.
func (e *evidence) exceptionClass(header uint64) []byte {
	layout := e.snapshot.Convention().Exception
	class := snapshot.Read(e.snapshot.Memory, header+layout.Unwind, 8)
	if !layout.ClassIsText {
		number := cursor.New(class, e.snapshot.Arch.Order)
		class = binary.BigEndian.AppendUint64(nil, number.U64())
	}
	if len(class) < 8 || !startsWithAny(string(class), "GNUCC++", "CLNGC++") {
		return nil
	}
	return class
}

// itaniumType names the type of the exception with some header, or returns nothing.
func (e *evidence) itaniumType(header uint64) string {
	switch class := e.exceptionClass(header); {
	case class == nil:
		return ""
	case class[7] == 1:
		// What std::rethrow_exception throws only points at the first exception's object.
		header = e.word(header, 0) - e.snapshot.Convention().Exception.Object
	}
	mangled, whole := e.snapshot.CString(e.word(e.word(header, typeField), 1), maxMessage)
	if name, ok := strings.CutPrefix(symbol.Demangle("_ZTI"+strings.TrimPrefix(mangled, "*")), "typeinfo for "); ok && whole {
		return name
	}
	return ""
}

// msvcType names the type that one of MSVC's ThrowInfo structures describes, or returns nothing.
func (e *evidence) msvcType(throwInfo uint64) string {
	const typeListOffset, descriptorOffset = 12, 4
	m := e.snapshot.ModuleAt(throwInfo)
	if m == nil {
		return ""
	}
	// The descriptor is in writable data, which small dumps leave out, but nothing changes its name.
	image := m.Image()
	follow := func(address uint64) uint64 {
		c := cursor.New(image.Bytes(address), e.snapshot.Arch.Order)
		return image.FromVirtual(uint64(c.U32()))
	}
	mostDerived := follow(follow(throwInfo-m.Bias+typeListOffset) + 4)
	name, _, _ := bytes.Cut(image.Bytes(follow(mostDerived+descriptorOffset)+2*uint64(e.snapshot.Arch.PointerSize)), []byte{0})
	if text, ok := msvcname.TypeName(string(name[:min(len(name), maxMessage)])); ok {
		return text
	}
	// With only the PDB, the ThrowInfo's own symbol has the type: _TI2?AVerror@@.
	s, _ := image.Symbols().At(throwInfo - m.Bias)
	if rest, ok := strings.CutPrefix(s.Name, "_TI"); ok && s.Address == throwInfo-m.Bias {
		if text, ok := msvcname.TypeName("." + strings.TrimLeft(strings.TrimLeft(rest, "CVU"), "0123456789")); ok {
			return text
		}
	}
	return ""
}

// dispatchedThrowInfo finds the record of one of MSVC's exceptions on the stack.
// Its parameters are a magic number, the object and its ThrowInfo.
func (e *evidence) dispatchedThrowInfo() (uint64, bool) {
	const magic, magicMask = 0x19930520, ^uint64(3)
	word := uint64(e.snapshot.Arch.PointerSize)
	for record := e.sp(); record-e.sp() < mostSearched; record += word {
		// After the code and the flags come two pointers and a count.
		parameters := record + 8 + 3*word
		if code, _ := e.snapshot.Uint(record, 4); code == exceptionMSVC && e.word(parameters, 0)&magicMask == magic {
			return e.word(parameters, 2), true
		}
	}
	return 0, false
}
