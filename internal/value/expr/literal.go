package expr

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

func (e *evaluator) literal(n *node) value.Value {
	switch written := n.token.text; {
	case n.token.kind == register:
		return e.register(n, written[1:])
	case n.token.kind == numeral:
		return e.numeral(n, strings.NewReplacer("_", "", "'", "").Replace(strings.ToLower(written)))
	case n.token.kind == text:
		return e.frame.Literal(append([]byte(written), 0), e.arrayOf(n, e.charType(), uint64(len(written)+1)))
	case n.token.kind == character && len(written) == 1:
		return e.integer(uint64(written[0]), e.charType())
	case n.token.kind == character && written != "":
		r, _ := utf8.DecodeRuneInString(written)
		return e.integer(uint64(r), e.commonType("char32_t"))
	case n.token.kind == character:
		return e.fail(n, "there is no character between these quotes")
	case written == "true":
		return e.integer(1, boolType)
	case written == "false":
		return e.integer(0, boolType)
	}
	return e.pointer(0, voidType)
}

// numeral reads a number that is in lower case, and has no separators.
func (e *evaluator) numeral(n *node, written string) value.Value {
	hex := strings.HasPrefix(written, "0x")
	// Rust writes the type after the digits.
	if at := strings.LastIndexAny(written, "iuf"); at > 0 && (!hex || written[at] != 'f') && e.commonType(written[at:]) != nil {
		return e.convert(n, e.numeral(n, written[:at]), e.commonType(written[at:]))
	}
	if strings.Contains(written, ".") || !hex && strings.Contains(written, "e") || hex && strings.Contains(written, "p") {
		digits, single := strings.CutSuffix(written, "f")
		f, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			return e.fail(n, "%s is not a number", e.quote(n))
		} else if single {
			return e.fromFloat(f, floatType(4))
		}
		return e.fromFloat(f, floatType(8))
	}
	digits := strings.TrimRight(written, "ul")
	suffix := written[len(digits):]
	number, ok := new(big.Int).SetString(digits, 0)
	if !ok || !slices.Contains([]string{"", "u", "l", "ul", "lu", "ll", "ull", "llu"}, suffix) {
		return e.fail(n, "%s is not a number", e.quote(n))
	}
	// It has the first type that holds it. A decimal one is unsigned only if it says so, or nothing else will do.
	least := []uint64{4, e.longSize(), 8}[strings.Count(suffix, "l")]
	for _, size := range []uint64{4, 8, 16} {
		signed, unsigned := e.integerType(size, true), e.integerType(size, false)
		switch {
		case size < least:
		case !strings.Contains(suffix, "u") && fits(number, signed):
			return e.fromInteger(number, signed)
		case (strings.Contains(suffix, "u") || digits[0] == '0' || size > 4) && fits(number, unsigned):
			return e.fromInteger(number, unsigned)
		}
	}
	return e.fail(n, "%s is too large", e.quote(n))
}

func fits(n *big.Int, t *debuginfo.Type) bool { return wrap(n, t).Cmp(n) == 0 }
