package value

import (
	"fmt"
	"math"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// memberPointer says what a pointer to a member selects, as the Itanium C++ ABI lays one out.
func (v Value) memberPointer() string {
	word, class := v.frame.word(), v.Class().Complete()
	first, absent := v.Part(0, unsigned(word)).Uint()
	switch {
	case absent != Present:
		return string(absent)
	case v.Element().Kind == debuginfo.Function:
		return v.methodPointer(first)
	case first == v.frame.arch.Wrap(math.MaxUint64):
		return "nullptr"
	}
	for _, m := range membersOf(class) {
		if class.Kind == debuginfo.Struct && m.Name != "" && m.Offset == first && m.Type.Tag == v.Element().Tag {
			return "&" + class.Tag + "::" + m.Name
		}
	}
	return fmt.Sprintf("<the member at offset %d>", first)
}

// methodPointer takes the first word, which is an address or an offset in the virtual table.
// The lowest bit of that word, or on some CPUs of the second, says which.
func (v Value) methodPointer(first uint64) string {
	const largestTable = 32 << 10
	word := v.frame.word()
	second, absent := v.Part(word, unsigned(word)).Uint()
	switch name := v.frame.functionAt(first); {
	case name != "":
		return fmt.Sprintf("%#x <%s>", first, name)
	case absent != Present:
		return string(absent)
	case first < largestTable && (first|second)&1 != 0:
		return fmt.Sprintf("<virtual function %d of %s>", first/word, v.Class().Tag)
	case first == 0:
		return "nullptr"
	}
	return fmt.Sprintf("%#x", first)
}
