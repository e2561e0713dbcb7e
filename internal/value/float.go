package value

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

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
func (p *Process) appendFloat(out, data []byte, name string) []byte {
	order := p.arch.Order
	switch size := len(data); {
	case size == 4:
		return appendNative(out, float64(math.Float32frombits(uint32(order.Uint(data)))), 32)
	case size == 8:
		return appendNative(out, math.Float64frombits(order.Uint(data)), 64)
	case size == 2 && strings.Contains(name, "bf16"):
		return brainFloat.append(out, bigInteger(data, order))
	case size == 2:
		return halfFloat.append(out, bigInteger(data, order))
	case size >= 10 && p.arch.ExtendedFloat && !strings.Contains(name, "128"):
		return extendedFloat.append(out, bigInteger(data[:10], order))
	case size == 16:
		return quadFloat.append(out, bigInteger(data, order))
	}
	return append(out, UnknownType...)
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

func (f floatFormat) append(out []byte, all *big.Int) []byte {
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
