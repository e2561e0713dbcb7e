package pe

import "fmt"

// Version writes the two halves of the file version in a VS_FIXEDFILEINFO, or nothing if they are zero.
func Version(high, low uint32) string {
	if high|low == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d.%d.%d", high>>16, high&0xffff, low>>16, low&0xffff)
}
