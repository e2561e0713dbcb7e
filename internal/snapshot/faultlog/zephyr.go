package faultlog

import (
	"encoding/hex"
	"strings"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Zephyr prints words of its stack only in a core dump, as lines of hex. See its <zephyr/debug/coredump.h>.

// readEncoded returns the bytes on such a line, or nil. They are none if it is garbled, or is the first or the last.
func readEncoded(text string) []byte {
	_, digits, found := strings.Cut(text, "#cd:")
	if !found {
		return nil
	}
	data, err := hex.DecodeString(strings.TrimSpace(digits))
	if err != nil {
		return []byte{}
	}
	return append([]byte{}, data...)
}

// placeEncoded takes the blocks of memory from a core dump, up to the first line that is lost. The registers are in the text above it.
func (t *table) placeEncoded(entries []entry) {
	const fileHeader, blockHeader = 12, 3
	var data []byte
	line := 0
	for _, e := range entries {
		if len(data) > 0 && (len(e.encoded) == 0 || e.afterGap) {
			break
		}
		data, line = append(data, e.encoded...), e.Line
	}
	if !strings.HasPrefix(string(data), "ZE") {
		return
	}
	size := int(t.wordSize)
	for c := cursor.At(data, cursor.Little, fileHeader); c.Left() > blockHeader && c.Err() == nil; {
		kind := c.U8()
		if c.Skip(2); kind != 'M' {
			c.Skip(uint64(c.U16()))
			continue
		}
		start, end := c.Uint(size), c.Uint(size)
		block := c.Sub(min(end-start, uint64(c.Left())))
		block.Skip(-start % t.wordSize)
		for at := start + -start%t.wordSize; block.Left() >= size; at += t.wordSize {
			t.words[at] = word{block.Uint(size), line}
		}
	}
}
