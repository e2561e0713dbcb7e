package x86

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

var longThreads = cpu.Threads{
	Below: true, VectorWord: 1, MuslVectorWord: 1,
	Pointer: func(status, _ []byte) uint64 {
		const fsBaseWord = 21
		c := cursor.At(status, cursor.Little, 8*fsBaseWord)
		return c.U64()
	},
}

// noteSegments is NT_386_TLS: a struct user_desc for each segment that the thread has set up.
const noteSegments = 0x200

var legacyThreads = cpu.Threads{
	Below: true, VectorWord: 1, MuslVectorWord: 1, Note: noteSegments,
	Pointer: func(status, segments []byte) uint64 {
		const gsWord = 10
		gs := cursor.At(status, cursor.Little, 4*gsWord)
		wanted := uint32(gs.U16() >> 3)
		for c := cursor.New(segments, cursor.Little); c.Left() > 0; c.Skip(8) {
			if number, base := c.U32(), c.U32(); number == wanted {
				return uint64(base)
			}
		}
		return 0
	},
}
