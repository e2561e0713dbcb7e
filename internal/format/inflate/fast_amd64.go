package inflate

import "golang.org/x/sys/cpu"

// decodeFast is decodePortably, but for its speed. In debug info a literal and a match are about equally likely to
// come next, so a branch between them is often mispredicted. Go's compiler has too few registers for a loop without one.
func (d *Decoder) decodeFast(stop int) bool {
	if !cpu.X86.HasBMI2 {
		return d.decodePortably(stop)
	}
	// A symbol gives a byte at least, and takes fewer than eight, so the output's bound serves for the input too.
	stop = min(stop, d.out+1+(len(d.src)-fastInput-d.in)/8)
	decodeBranchless(d, stop)
	return d.out >= stop || d.decodeOne()
}

// decodeBranchless decodes until the output reaches stop, or up to a symbol that is special or reaches back too far.
//
//go:noescape
func decodeBranchless(d *Decoder, stop int)
