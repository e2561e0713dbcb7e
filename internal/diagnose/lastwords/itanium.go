package lastwords

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
)

// The words that start the Itanium C++ ABI's __cxa_exception.
const (
	typeField             = 0
	terminateHandlerField = 3
	nextField             = 4
	handlerCountField     = 5
)

// maxBases bounds the classes that are searched for std::exception.
const maxBases = 256

// Header is the __cxa_exception of libstdc++ or libc++abi, with which one throw of an object is tracked.
type Header struct {
	p       process
	Address uint64
	class   string
}

// HeaderAt returns the header that holds an _Unwind_Exception, if that is a C++ exception's.
func HeaderAt(s *snapshot.Snapshot, unwindException uint64) (Header, bool) {
	class := classAt(s, unwindException)
	header := Header{processOf(s), unwindException - s.Convention().Exception.Unwind, class}
	return header, strings.HasPrefix(class, "GNUCC++") || strings.HasPrefix(class, "CLNGC++")
}

// classAt returns the eight characters that say which language an _Unwind_Exception is of.
func classAt(s *snapshot.Snapshot, unwindException uint64) string {
	class := snapshot.Read(s.Memory, unwindException, 8)
	if len(class) < 8 {
		return ""
	}
	if s.Convention().Exception.ClassIsText {
		return string(class)
	}
	number := cursor.New(class, s.Arch.Order)
	return string(binary.BigEndian.AppendUint64(nil, number.U64()))
}

// IsCaught reports whether a handler has the exception. std::terminate counts as one.
func (h Header) IsCaught() bool {
	// A personality routine leaves copies of the class on the stack, among words of any value.
	const maxHandlers = 1 << 16
	handlers := h.p.uint32(h.Address + handlerCountField*h.p.wordSize)
	return handlers > 0 && handlers < maxHandlers && h.p.IsCode(h.p.PlaceOf(h.TerminateHandler()).Address)
}

// Outer returns the address of the header whose handler was running when this one was caught, or zero.
func (h Header) Outer() uint64 { return h.p.word(h.Address, nextField) }

// TerminateHandler returns the function that std::terminate calls for the exception.
func (h Header) TerminateHandler() uint64 { return h.p.word(h.Address, terminateHandlerField) }

// Exception reads the object that was thrown.
func (h Header) Exception() Exception {
	p, layout := h.p, h.p.Convention().Exception
	object := h.Address + layout.Object
	// What std::rethrow_exception throws only points at the first exception's object.
	switch {
	case h.class == "GNUCC++\x01":
		object = p.word(h.Address, 0)
	case h.class != "CLNGC++\x01":
	case p.wordSize == 8 || layout.ClassIsText:
		object = p.word(h.Address, -1)
	default:
		object = p.word(h.Address+layout.Unwind, -1)
	}
	return Thrown(p.Snapshot, object, p.word(object-layout.Object, typeField))
}

// Thrown reads an object by its std::type_info, as __cxa_throw is given them.
func Thrown(s *snapshot.Snapshot, object, typeInfo uint64) Exception {
	p := processOf(s)
	mangled := p.typeName(typeInfo)
	name, ok := strings.CutPrefix(symbol.Demangle("_ZTI"+mangled), "typeinfo for ")
	if !ok {
		return Exception{Object: object}
	}
	thrown := Exception{Object: object, Type: name}
	switch mangled {
	case "PKc", "Pc":
		thrown.Message = p.terminated(p.word(object, 0))
	case "Ss":
		thrown.Type, thrown.Message = "std::string", p.stringOf(p.word(object, 0), p.word(p.word(object, 0), -3))
	case "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE":
		thrown.Type, thrown.Message = "std::string", p.stringOf(p.word(object, 0), p.word(object, 1))
	case "NSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEE":
		thrown.Type, thrown.Message = "std::string", p.libcxxString(object)
	default:
		// Two destructors come before what(). An object with two such bases has no one text.
		const whatEntry = 2
		budget := maxBases
		if bases := slices.Compact(p.exceptionsIn(object, typeInfo, &budget)); len(bases) == 1 && budget >= 0 {
			thrown.Message = p.what(bases[0], whatEntry)
		}
	}
	return thrown
}

func (p process) typeName(typeInfo uint64) string {
	return strings.TrimPrefix(p.name(p.word(typeInfo, 1)), "*")
}

// exceptionsIn returns the address of each std::exception that is a public base of an object.
func (p process) exceptionsIn(object, typeInfo uint64, budget *int) (found []uint64) {
	const virtual, public, offsetShift = 1, 2, 8
	if *budget--; *budget < 0 {
		return nil
	}
	if p.typeName(typeInfo) == "St9exception" {
		return []uint64{object}
	}
	// A type_info's own class says how it lists its bases.
	switch p.typeName(p.word(p.word(typeInfo, 0), -1)) {
	case "N10__cxxabiv120__si_class_type_infoE", "St19__iosfail_type_info":
		return p.exceptionsIn(object, p.word(typeInfo, 2), budget)
	case "N10__cxxabiv121__vmi_class_type_infoE":
		flags := typeInfo + 2*p.wordSize
		for i := range int(min(p.uint32(flags+4), maxBases)) {
			base, placing := p.word(flags+8, 2*i), p.word(flags+8, 2*i+1)
			unused := 64 - 8*p.wordSize
			offset := uint64(int64(placing<<unused) >> unused >> offsetShift)
			if placing&virtual != 0 {
				offset = p.word(p.Arch.Wrap(p.word(object, 0)+offset), 0)
			}
			if placing&public != 0 {
				found = append(found, p.exceptionsIn(p.Arch.Wrap(object+offset), base, budget)...)
			}
		}
	}
	return found
}
