package arm

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// noteTLS is NT_ARM_TLS, which only a 64-bit kernel has. getThreadArea is PTRACE_GET_THREAD_AREA.
const noteTLS, getThreadArea = 0x401, 22

var threads = cpu.Threads{
	GapWords: 2, MuslVectorWord: -1, Note: noteTLS, Request: getThreadArea,
	Pointer: func(_, note []byte) uint64 {
		c := cursor.New(note, cursor.Little)
		return c.Uint(4)
	},
}
