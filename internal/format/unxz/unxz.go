// Package unxz opens a stream in the .xz file format, version 1.2 of tukaani.org's
// specification. The decoder allocates whatever dictionary a block asks for, so the
// first block's request is checked before it starts.
package unxz

import (
	"bufio"
	"fmt"
	"io"

	"github.com/ulikunitz/xz"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	// maxDictionary is four times what `xz -9` uses.
	maxDictionary = 256 << 20

	streamHeaderSize   = 12
	maxBlockHeaderSize = 1024
)

// NewReader returns a reader of what a stream holds.
func NewReader(stream io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(stream)
	head, _ := buffered.Peek(streamHeaderSize + maxBlockHeaderSize)
	if dictionarySize(head) > maxDictionary {
		return nil, fmt.Errorf("its xz dictionary is past the limit of %d MiB", maxDictionary>>20)
	}
	return xz.NewReader(buffered)
}

// dictionarySize returns zero where there is no LZMA2 block.
func dictionarySize(head []byte) uint64 {
	const hasPackedSize, hasUnpackedSize, lzma2, largestCode = 0x40, 0x80, 0x21, 40
	c := cursor.At(head, cursor.Little, streamHeaderSize)
	headerSize, flags := c.U8(), c.U8()
	if flags&hasPackedSize != 0 {
		c.ULEB()
	}
	if flags&hasUnpackedSize != 0 {
		c.ULEB()
	}
	filter, _, code := c.ULEB(), c.ULEB(), min(c.U8(), largestCode)
	if c.Err() != nil || headerSize == 0 || filter != lzma2 {
		return 0
	}
	return uint64(2|code&1) << (code/2 + 11)
}
