// Package inflate decodes DEFLATE (RFC 1951) from one slice into another, as far as it is asked to.
//
// Inflating .debug_info is most of the time of a first look-up. With the whole
// output at hand there is no window to keep and nothing to copy twice, which
// makes this more than twice as fast as a streaming decoder.
package inflate

import "errors"

// errCorrupt means that the data is not DEFLATE, ends early, or holds more than the output has room for.
var errCorrupt = errors.New("the compressed data is damaged")

// Decoder is a stream that is partly decoded.
type Decoder struct {
	src, dst []byte
	in, out  int
	// bits holds count bits that were read ahead, the next one lowest.
	bits  uint64
	count uint

	inBlock, final, fixed bool
	lengths               [1 << 12]entry
	distances             [1 << 10]entry
}

// New returns a decoder that fills dst.
func New(dst, src []byte) *Decoder { return &Decoder{src: src, dst: dst} }

// Consumed returns how many bytes of the input will not be read again.
func (d *Decoder) Consumed() int { return min(max(d.in-8, 0), len(d.src)) }

// Fill decodes at least the first n bytes, and returns how many are done. Those are never written again.
func (d *Decoder) Fill(n int) (int, error) {
	for d.out < n {
		if before := d.out; !d.advance(n) {
			return before, errCorrupt
		}
	}
	return d.out, nil
}

// Finish reads to the end of the stream, once the output is full, and returns the input that follows it.
func (d *Decoder) Finish() ([]byte, error) {
	for d.inBlock || !d.final {
		if !d.advance(len(d.dst)) {
			return nil, errCorrupt
		}
	}
	return d.src[d.in-int(d.count/8):], nil
}

// advance takes one step toward n bytes of output.
func (d *Decoder) advance(n int) (ok bool) {
	switch {
	case !d.inBlock:
		ok = !d.final && d.startBlock()
	case d.in < len(d.src)-fastInput && d.out < len(d.dst)-fastOutput:
		ok = d.decodeFast(min(n, len(d.dst)-fastOutput))
	default:
		ok = d.decodeOne()
	}
	return ok && d.in-int(d.count/8) <= len(d.src)
}

// refill reads ahead at least 56 bits. Past the end they are zeros, and Fill notices if any is used.
func (d *Decoder) refill() {
	for d.bits &= 1<<d.count - 1; d.count < 56; d.in, d.count = d.in+1, d.count+8 {
		if d.in < len(d.src) {
			d.bits |= uint64(d.src[d.in]) << d.count
		}
	}
}

func (d *Decoder) take(n uint) int {
	if d.count < n {
		d.refill()
	}
	value := d.bits & (1<<n - 1)
	d.bits, d.count = d.bits>>n, d.count-n
	return int(value)
}

// symbol consumes one code and its extra bits.
func (d *Decoder) symbol(table []entry, rootBits uint) (entry, int) {
	d.refill()
	e := table[d.bits&(1<<rootBits-1)]
	if e&isLink != 0 {
		d.take(rootBits)
		e = table[e.value()+int(d.bits&(1<<e.codeBits()-1))]
	}
	return e, e.value() + d.take(e.allBits())>>e.codeBits()
}

// decodeOne is the careful way, for the ends of the input and the output.
func (d *Decoder) decodeOne() bool {
	e, length := d.symbol(d.lengths[:], lengthRootBits)
	if e&isSpecial != 0 {
		d.inBlock = false
		return e&isEnd != 0
	}
	if e&isLiteral != 0 {
		if d.out == len(d.dst) {
			return false
		}
		d.dst[d.out] = byte(e.value())
		d.out++
		return true
	}
	e, distance := d.symbol(d.distances[:], distanceRootBits)
	if e&isSpecial != 0 || distance > d.out || length > len(d.dst)-d.out {
		return false
	}
	for end := d.out + length; d.out < end; d.out++ {
		d.dst[d.out] = d.dst[d.out-distance]
	}
	return true
}
