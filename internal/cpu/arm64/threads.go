package arm64

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// noteTLS is NT_ARM_TLS.
const noteTLS = 0x401

var threads = cpu.Threads{
	GapWords: 2, MuslVectorWord: -1, Note: noteTLS,
	Pointer: func(_, note []byte) uint64 {
		c := cursor.New(note, cursor.Little)
		return c.Uint(8)
	},
}
