package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// durationWidth is that of the longest duration below 1,000 seconds.
const durationWidth = 10

// appendDuration writes nanoseconds in a unit that suits them, padded on the left.
func appendDuration(text []byte, nanoseconds int64) []byte {
	unit, thousandths := " ns", int64(-1)
	for _, larger := range [...]string{" us", " ms", " s "} {
		if nanoseconds < 1000 {
			break
		}
		unit, nanoseconds, thousandths = larger, nanoseconds/1000, nanoseconds%1000
	}
	var buffer [32]byte
	digits := strconv.AppendInt(buffer[:0], nanoseconds, 10)
	if thousandths >= 0 {
		digits = append(digits, '.', '0'+byte(thousandths/100), '0'+byte(thousandths/10%10), '0'+byte(thousandths%10))
	}
	return append(append(appendSpaces(text, durationWidth-len(digits)-len(unit)), digits...), unit...)
}

func duration(nanoseconds int64) string { return string(appendDuration(nil, nanoseconds)) }

// trimmed is a duration for a sentence.
func trimmed(nanoseconds int64) string { return strings.TrimSpace(duration(nanoseconds)) }

// instant writes a time as --from and --to take it.
func instant(nanoseconds int64) string {
	nanoseconds = max(nanoseconds, 0)
	return fmt.Sprintf("%d.%06ds", nanoseconds/1e9, nanoseconds%1e9/1e3)
}

// exact writes a time to the nanosecond, as --from and --to take it.
func exact(nanoseconds int64) string {
	return strconv.FormatFloat(time.Duration(max(nanoseconds, 0)).Seconds(), 'f', 9, 64) + "s"
}

func signed(nanoseconds int64) string {
	if nanoseconds < 0 {
		return "-" + strings.TrimLeft(duration(-nanoseconds), " ")
	}
	return "+" + strings.TrimLeft(duration(nanoseconds), " ")
}
