package value

import (
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// maxScalar is the size of the largest scalar, a complex long double.
const maxScalar = 32

func isScalar(t *debuginfo.Type) bool {
	switch t.Kind {
	case debuginfo.Opaque, debuginfo.Array, debuginfo.Struct, debuginfo.Union, debuginfo.Function:
		return false
	}
	return t.Size > 0 && t.Size <= maxScalar
}

// appendScalar writes a value that has no parts. Its data is of its type's size.
func (p *Process) appendScalar(out []byte, t *debuginfo.Type, data []byte) []byte {
	order := p.arch.Order
	switch t.Kind {
	case debuginfo.Bool:
		if v := order.Uint(data); v <= 1 {
			return strconv.AppendBool(out, v == 1)
		}
	case debuginfo.Char:
		out = append(appendInteger(out, data, order, t.Signed), " '"...)
		return append(appendCharacter(out, order.Uint(data), len(data) > 1, '\''), '\'')
	case debuginfo.Enum:
		if name := enumerator(t, order.Uint(data)); name != "" {
			return append(out, name...)
		}
	case debuginfo.Float:
		return p.appendFloat(out, data, t.Tag)
	case debuginfo.Complex:
		out = append(p.appendFloat(out, data[:len(data)/2], t.Tag), " + "...)
		return append(p.appendFloat(out, data[len(data)/2:], t.Tag), 'i')
	case debuginfo.Reference:
		return appendAddress(append(out, '@'), order.Uint(data))
	case debuginfo.Pointer:
		return appendAddress(out, order.Uint(data))
	}
	return appendInteger(out, data, order, t.Signed)
}

func appendAddress(out []byte, address uint64) []byte {
	return strconv.AppendUint(append(out, "0x"...), address, 16)
}

func appendInteger(out, data []byte, order cursor.Order, signed bool) []byte {
	switch unused := uint(64 - 8*len(data)); {
	case len(data) > 8:
		n := bigInteger(data, order)
		if size := 8 * len(data); signed && n.Bit(size-1) == 1 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(size)))
		}
		return n.Append(out, 10)
	case signed:
		return strconv.AppendInt(out, int64(order.Uint(data)<<unused)>>unused, 10)
	}
	return strconv.AppendUint(out, order.Uint(data), 10)
}

func isIntegral(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Integer || t.Kind == debuginfo.Char || t.Kind == debuginfo.Enum || t.Kind == debuginfo.Bool
}

// inRadix writes an integer. Only in decimal has it a sign.
func inRadix(data []byte, order cursor.Order, signed bool, radix int) string {
	switch digits := bigInteger(data, order).Text(radix); {
	case radix == 10:
		return string(appendInteger(nil, data, order, signed))
	case radix == 16:
		return "0x" + digits
	case radix == 8 && digits != "0":
		return "0" + digits
	default:
		return digits
	}
}

func bigInteger(data []byte, order cursor.Order) *big.Int {
	if order == cursor.Little {
		data = slices.Clone(data)
		slices.Reverse(data)
	}
	return new(big.Int).SetBytes(data)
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
