package inflate

import (
	"bytes"
	"math/bits"
)

// How many bits each table is first looked up by. Longer codes go on in a second table.
const (
	lengthRootBits   = 11
	distanceRootBits = 8
	headerRootBits   = 7
	maxCodeBits      = 15
)

// entry is what a code means: from the top, 16 bits of value, 4 flags, the size
// of the code, and in the lowest byte that size with the extra bits after it.
type entry uint32

const (
	isLiteral entry = 1 << 15
	// isSpecial marks a link, the end of a block, or a code that must not occur.
	isSpecial entry = 1 << 14
	// A link's value is where its table starts, and its code size is how many bits that is looked up by.
	isLink entry = 1 << 13
	isEnd  entry = 1 << 12
)

func (e entry) value() int     { return int(e >> 16) }
func (e entry) codeBits() uint { return uint(e>>8) & 15 }
func (e entry) allBits() uint  { return uint(e) & 63 }

// extra returns the number that follows the code.
func (e entry) extra(bits uint64) int { return int(bits & (1<<e.allBits() - 1) >> e.codeBits()) }

func lengthMeaning(symbol int) entry {
	switch code := symbol - 257; {
	case symbol < 256:
		return entry(symbol)<<16 | isLiteral
	case symbol == 256:
		return isSpecial | isEnd
	case code < 8:
		return entry(3+code) << 16
	case code < 28:
		extra := code/4 - 1
		return entry(3+(4+code%4)<<extra)<<16 | entry(extra)
	case code == 28:
		return 258 << 16
	}
	return isSpecial
}

func distanceMeaning(symbol int) entry {
	switch {
	case symbol < 4:
		return entry(1+symbol) << 16
	case symbol < 30:
		extra := symbol/2 - 1
		return entry(1+(2+symbol%2)<<extra)<<16 | entry(extra)
	}
	return isSpecial
}

func headerMeaning(symbol int) entry { return entry(symbol) << 16 }

func (d *Decoder) startBlock() bool {
	d.final = d.take(1) != 0
	switch d.take(2) {
	case 0:
		return d.copyStored()
	case 1:
		if d.inBlock = true; !d.fixed {
			sizes := bytes.Repeat([]byte{8}, 288)
			copy(sizes[144:], bytes.Repeat([]byte{9}, 112))
			copy(sizes[256:], bytes.Repeat([]byte{7}, 24))
			d.fixed = d.buildTables(sizes, bytes.Repeat([]byte{5}, 32))
		}
		return true
	case 2:
		d.inBlock, d.fixed = true, false
		return d.readTables()
	}
	return false
}

func (d *Decoder) copyStored() bool {
	d.take(d.count % 8)
	size, check := d.take(16), d.take(16)
	d.in, d.bits, d.count = d.in-int(d.count/8), 0, 0
	if size^check != 0xffff || size > len(d.src)-d.in || size > len(d.dst)-d.out {
		return false
	}
	copy(d.dst[d.out:], d.src[d.in:d.in+size])
	d.in, d.out = d.in+size, d.out+size
	return true
}

// readTables reads the sizes of a block's codes, which are themselves coded.
func (d *Decoder) readTables() bool {
	lengths, distances, headers := 257+d.take(5), 1+d.take(5), 4+d.take(4)
	var headerSizes [19]byte
	for _, symbol := range []byte{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:headers] {
		headerSizes[symbol] = byte(d.take(3))
	}
	var table [1 << headerRootBits]entry
	if lengths > 286 || distances > 30 || !build(table[:], headerRootBits, headerSizes[:], headerMeaning) {
		return false
	}
	sizes := make([]byte, 0, 512)
	for len(sizes) < lengths+distances {
		e, symbol := d.symbol(table[:], headerRootBits)
		size, times := byte(symbol), 1
		switch {
		case e&isSpecial != 0, symbol == 16 && len(sizes) == 0:
			return false
		case symbol == 16:
			size, times = sizes[len(sizes)-1], 3+d.take(2)
		case symbol == 17:
			size, times = 0, 3+d.take(3)
		case symbol == 18:
			size, times = 0, 11+d.take(7)
		}
		for range times {
			sizes = append(sizes, size)
		}
	}
	return len(sizes) == lengths+distances && d.buildTables(sizes[:lengths], sizes[lengths:])
}

func (d *Decoder) buildTables(lengths, distances []byte) bool {
	return build(d.lengths[:], lengthRootBits, lengths, lengthMeaning) &&
		build(d.distances[:], distanceRootBits, distances, distanceMeaning)
}

// build fills the table of a canonical Huffman code, given the size of each symbol's code.
func build(table []entry, rootBits uint, sizes []byte, meaning func(symbol int) entry) bool {
	var counts, next [maxCodeBits + 2]uint
	for _, size := range sizes {
		counts[size]++
	}
	for size := 1; size <= maxCodeBits; size++ {
		next[size+1] = (next[size] + counts[size]) << 1
	}
	// A code must be complete, unless it has no symbol or a single one of one bit.
	if used := uint(len(sizes)) - counts[0]; next[maxCodeBits+1] != 1<<(maxCodeBits+1) {
		if used > 1 || used != counts[1] {
			return false
		}
		fill(table[:1<<rootBits], 1, isSpecial)
	}
	if !link(table, rootBits, counts, next) {
		return false
	}
	for symbol, size := range sizes {
		if size == 0 {
			continue
		}
		n := uint(size)
		code, part := reversed(next[n], n), table[:1<<rootBits]
		if next[n]++; n > rootBits {
			e := table[code&(1<<rootBits-1)]
			code, n, part = code>>rootBits, n-rootBits, table[e.value():][:1<<e.codeBits()]
		}
		fill(part[code:], 1<<n, meaning(symbol)+entry(n<<8|n))
	}
	return true
}

// link makes room for the codes that are longer than the root table, the longest first.
func link(table []entry, rootBits uint, counts, first [maxCodeBits + 2]uint) bool {
	free, linked := 1<<rootBits, uint(1)<<rootBits
	for size := uint(maxCodeBits); size > rootBits; size-- {
		rest := size - rootBits
		for ; counts[size] > 0 && linked > first[size]>>rest; free += 1 << rest {
			if linked--; free+1<<rest > len(table) {
				return false
			}
			table[reversed(linked, rootBits)] = entry(free)<<16 | isSpecial | isLink | entry(rest)<<8
		}
	}
	return true
}

func reversed(code, size uint) uint { return uint(bits.Reverse16(uint16(code))) >> (16 - size) }

func fill(table []entry, step int, e entry) {
	for i := 0; i < len(table); i += step {
		table[i] = e
	}
}
