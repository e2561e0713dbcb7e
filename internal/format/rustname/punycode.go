package rustname

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// maxPunycode bounds an identifier, since each of its characters is inserted among the others.
const maxPunycode = 1024

// fromPunycode decodes an identifier that is not ASCII, by RFC 3492 with _ for its hyphen.
func fromPunycode(encoded string) (string, bool) {
	const base, leastThreshold, greatestThreshold, skew = 36, 1, 26, 38
	split := strings.LastIndexByte(encoded, '_')
	text, digits := []rune(encoded[:max(split, 0)]), encoded[split+1:]
	point, place, bias, damping := int64(0x80), int64(0), int64(72), int64(700)
	for digits != "" {
		var delta int64
		for k, weight := int64(base), int64(1); ; k += base {
			if digits == "" || weight > 1<<32 || len(encoded) > maxPunycode {
				return "", false
			}
			digit := int64(strings.IndexByte("abcdefghijklmnopqrstuvwxyz0123456789", digits[0]))
			if digit < 0 {
				return "", false
			}
			threshold := min(max(k-bias, leastThreshold), greatestThreshold)
			digits, delta, weight = digits[1:], delta+digit*weight, weight*(base-threshold)
			if digit < threshold {
				break
			}
		}
		length := int64(len(text) + 1)
		if point, place = point+(place+delta)/length, (place+delta)%length; point > utf8.MaxRune {
			return "", false
		}
		text, place = slices.Insert(text, int(place), rune(point)), place+1

		delta, damping = delta/damping, 2
		for bias, delta = 0, delta+delta/length; delta > (base-leastThreshold)*greatestThreshold/2; bias += base {
			delta /= base - leastThreshold
		}
		bias += (base - leastThreshold + 1) * delta / (delta + skew)
	}
	return string(text), true
}
