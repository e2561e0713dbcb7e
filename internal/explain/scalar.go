package explain

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
)

// maxScalar is the size of the largest scalar, a complex long double.
const maxScalar = 32

// appendScalar writes a value that has no parts. Its data is of its type's size.
func appendScalar(out []byte, t *debuginfo.Type, data []byte, arch *cpu.Arch) []byte {
	switch t.Kind {
	case debuginfo.Bool:
		if v := littleEndian(data); v <= 1 {
			return strconv.AppendBool(out, v == 1)
		}
	case debuginfo.Char:
		out = append(appendInteger(out, data, t.Signed), " '"...)
		return append(appendCharacter(out, littleEndian(data), len(data) > 1, '\''), '\'')
	case debuginfo.Enum:
		if name := enumerator(t, littleEndian(data)); name != "" {
			return append(out, name...)
		}
	case debuginfo.Float:
		return appendFloat(out, data, t.Tag, arch)
	case debuginfo.Complex:
		out = append(appendFloat(out, data[:len(data)/2], t.Tag, arch), " + "...)
		return append(appendFloat(out, data[len(data)/2:], t.Tag, arch), 'i')
	case debuginfo.Reference:
		return appendAddress(append(out, '@'), littleEndian(data))
	case debuginfo.Pointer:
		return appendAddress(out, littleEndian(data))
	}
	return appendInteger(out, data, t.Signed)
}

func appendAddress(out []byte, address uint64) []byte {
	return strconv.AppendUint(append(out, "0x"...), address, 16)
}

func appendInteger(out, data []byte, signed bool) []byte {
	switch unused := uint(64 - 8*len(data)); {
	case len(data) > 8:
		n := bigInteger(data)
		if size := 8 * len(data); signed && n.Bit(size-1) == 1 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(size)))
		}
		return n.Append(out, 10)
	case signed:
		return strconv.AppendInt(out, int64(littleEndian(data)<<unused)>>unused, 10)
	}
	return strconv.AppendUint(out, littleEndian(data), 10)
}

func bigInteger(data []byte) *big.Int {
	data = slices.Clone(data)
	slices.Reverse(data)
	return new(big.Int).SetBytes(data)
}

// appendCharacter writes a byte, or a code point if unicodePoint is set, as C would between quotes.
func appendCharacter(out []byte, c uint64, unicodePoint bool, quote byte) []byte {
	switch {
	case c == uint64(quote) || c == '\\':
		return append(out, '\\', byte(c))
	case c >= ' ' && c <= '~':
		return append(out, byte(c))
	case c >= '\a' && c <= '\r':
		return append(out, '\\', "abtnvfr"[c-'\a'])
	case c < 0x80 || !unicodePoint:
		return fmt.Appendf(out, `\%03o`, c)
	case c <= unicode.MaxRune && unicode.IsPrint(rune(c)):
		return append(out, string(rune(c))...)
	case c <= 0xffff:
		return fmt.Appendf(out, `\u%04x`, c)
	}
	return fmt.Appendf(out, `\U%08x`, c)
}

// enumerator names a value or, in an enum of single bits, the flags that make it up.
func enumerator(t *debuginfo.Type, value uint64) string {
	if t.Layout == nil || t.Size > 8 {
		return ""
	}
	mask, flags, rest := uint64(math.MaxUint64)>>(64-8*t.Size), true, value
	var set []string
	for _, e := range t.Layout().Enumerators {
		v := e.Value & mask
		if v == value {
			return e.Name
		}
		flags = flags && bits.OnesCount64(v) <= 1
		if flags && rest&v != 0 {
			set, rest = append(set, e.Name), rest&^v
		}
	}
	if !flags || rest != 0 || len(set) == 0 {
		return ""
	}
	return "(" + strings.Join(set, " | ") + ")"
}

// floatFormat is the layout of a floating-point number that Go has no type for.
type floatFormat struct {
	exponent, fraction uint
	// explicit means that the fraction holds its own leading bit.
	explicit bool
}

var (
	halfFloat     = floatFormat{exponent: 5, fraction: 10}
	brainFloat    = floatFormat{exponent: 8, fraction: 7}
	extendedFloat = floatFormat{exponent: 15, fraction: 64, explicit: true}
	quadFloat     = floatFormat{exponent: 15, fraction: 112}
)

// appendFloat writes the fewest digits that tell a number from its neighbours.
func appendFloat(out, data []byte, name string, arch *cpu.Arch) []byte {
	switch size := len(data); {
	case size == 4:
		return appendNative(out, float64(math.Float32frombits(uint32(littleEndian(data)))), 32)
	case size == 8:
		return appendNative(out, math.Float64frombits(littleEndian(data)), 64)
	case size == 2 && strings.Contains(name, "bf16"):
		return brainFloat.append(out, data)
	case size == 2:
		return halfFloat.append(out, data)
	case size >= 10 && arch.ExtendedFloat && !strings.Contains(name, "128"):
		return extendedFloat.append(out, data[:10])
	case size == 16:
		return quadFloat.append(out, data)
	}
	return append(out, notUnderstood...)
}

func appendNative(out []byte, f float64, size int) []byte {
	switch magnitude := math.Abs(f); {
	case math.IsNaN(f):
		return append(out, "nan"...)
	case f < -math.MaxFloat64:
		return append(out, "-inf"...)
	case f > math.MaxFloat64:
		return append(out, "inf"...)
	case magnitude >= 1e-4 && magnitude < 1e15:
		return strconv.AppendFloat(out, f, 'f', -1, size)
	}
	return strconv.AppendFloat(out, f, 'g', -1, size)
}

func (f floatFormat) append(out, data []byte) []byte {
	all := bigInteger(data)
	top := new(big.Int).Rsh(all, f.fraction)
	mantissa := all.Sub(all, new(big.Int).Lsh(top, f.fraction))
	highest := 1<<f.exponent - 1
	exponent, negative := int(top.Int64())&highest, top.Bit(int(f.exponent)) == 1
	point := int(f.fraction)
	if f.explicit {
		point--
	} else if exponent != 0 {
		mantissa.SetBit(mantissa, point, 1)
	}
	if exponent == highest && int(mantissa.TrailingZeroBits()) != point {
		return append(out, "nan"...)
	}
	if negative {
		out = append(out, '-')
	}
	if exponent == highest {
		return append(out, "inf"...)
	}
	value := new(big.Float).SetPrec(uint(point + 1)).SetInt(mantissa)
	return value.SetMantExp(value, max(exponent, 1)-highest/2-point).Append(out, 'g', -1)
}
