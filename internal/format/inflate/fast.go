package inflate

import "encoding/binary"

// The room that one turn of decodeFast may need: two refills, and two literals and the longest match, rounded up.
const (
	fastInput  = 16
	fastOutput = 2 + 258 + 32
)

// decodePortably decodes until the output reaches stop, the input runs low or the block ends.
// It keeps its state in registers, and moves eight bytes at a time.
func (d *Decoder) decodePortably(stop int) bool {
	const lengthMask, distanceMask = 1<<lengthRootBits - 1, 1<<distanceRootBits - 1
	bits, count, in, out := d.bits, d.count, d.in, d.out
	for out < stop && in < len(d.src)-fastInput {
		bits |= binary.LittleEndian.Uint64(d.src[in:in+8]) << (count & 63)
		in, count = in+int((63-count)>>3), count|56
		e := d.lengths[bits&lengthMask]
		if e&isLiteral != 0 {
			d.dst[out] = byte(e.value())
			bits, count, out = bits>>e.allBits(), count-e.allBits(), out+1
			if e = d.lengths[bits&lengthMask]; e&isLiteral != 0 {
				d.dst[out] = byte(e.value())
				bits, count, out = bits>>e.allBits(), count-e.allBits(), out+1
				if e = d.lengths[bits&lengthMask]; e&isLiteral != 0 {
					d.dst[out] = byte(e.value())
					bits, count, out = bits>>e.allBits(), count-e.allBits(), out+1
					continue
				}
			}
			bits |= binary.LittleEndian.Uint64(d.src[in:in+8]) << (count & 63)
			in, count = in+int((63-count)>>3), count|56
		}
		if e&isSpecial != 0 {
			// A long code or the end of the block: rare enough for the careful way.
			d.bits, d.count, d.in, d.out = bits, count, in, out
			return d.decodeOne()
		}
		length := e.value() + e.extra(bits)
		bits, count = bits>>e.allBits(), count-e.allBits()
		if e = d.distances[bits&distanceMask]; e&isSpecial != 0 {
			if e&isLink == 0 {
				return false
			}
			bits, count = bits>>distanceRootBits, count-distanceRootBits
			e = d.distances[e.value()+int(bits&(1<<e.codeBits()-1))]
		}
		distance := e.value() + e.extra(bits)
		bits, count = bits>>e.allBits(), count-e.allBits()
		if distance > out {
			return false
		}
		if distance >= 16 && length <= 16 {
			*(*[16]byte)(d.dst[out : out+16]) = [16]byte(d.dst[out-distance : out-distance+16])
		} else {
			repeat(d.dst[out-distance:out+length+8], distance)
		}
		out += length
	}
	d.bits, d.count, d.in, d.out = bits, count, in, out
	return true
}

// repeat fills window with copies of its first bytes. Its last eight may be left with anything.
func repeat(window []byte, distance int) {
	for at, step := distance, min(distance, 8); at < len(window)-8; at += step {
		binary.LittleEndian.PutUint64(window[at:], binary.LittleEndian.Uint64(window[at-distance:]))
	}
}
