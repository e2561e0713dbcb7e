package value

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// rustPackedError reads the one word that an io::Error is on a 64-bit CPU, as the enum that it is on others.
// The two lowest bits give the case. The rest is a pointer, or has a number in its upper half.
func rustPackedError(o *object) Node {
	parts := slices.Collect(o.Members())
	if !o.require(strings.Contains(o.Tag, "::repr_bitpacked::") && len(parts) == 2) {
		return Node{}
	}
	word, enum := o.number(parts[0].Value), o.parameter(parts[1].Type, 0)
	name, payload := [...]string{"SimpleMessage", "Custom", "Os", "Simple"}[word&3], word&^3
	if word&2 != 0 {
		payload = word >> 32
	}
	held := o.field(o.field(enum, name).Type, "__0").Type
	if !o.require(held.Size <= 8 && held.Kind != debuginfo.Opaque) {
		return Node{}
	}
	data := o.frame.arch.Order.AppendUint(nil, payload, int(held.Size))
	inner := o.frame.Literal(data, held)
	if name == "SimpleMessage" {
		inner = o.target(inner)
	}
	return Node{Shape: Tuple, Summary: name, children: slices.Values([]Child{{Value: inner}})}
}
