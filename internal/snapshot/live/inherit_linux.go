package live

import (
	stdelf "debug/elf"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// inheritance is how signals stood when this process was started, and so must stand for the program.
type inheritance struct{ ignored, blocked signalSet }

// inherited undoes what the Go runtime did at start-up. It replaced most ignored
// signals by its handler and unblocked a few, and keeps what it found in two
// variables. A build with no symbol table has only what Go left alone.
func inherited() inheritance {
	const ignore = 1 // SIG_IGN
	var start inheritance
	var mask unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, nil, &mask)
	start.blocked = *(*signalSet)(unsafe.Pointer(&mask))

	found := ownVariables("runtime.fwdSig", "runtime.initSigmask")
	if c := cursor.New(found["runtime.initSigmask"], cursor.Little); c.Left() == signalSetSize {
		start.blocked = signalSet(c.U64())
	}
	word := hostArch().PointerSize
	handlers := cursor.At(found["runtime.fwdSig"], cursor.Little, uint64(word))
	for s := unix.Signal(1); s <= maxSignal; s++ {
		if handlers.Uint(word) == ignore || swapAction(s, nil).handler == ignore {
			start.ignored |= 1 << (s - 1)
		}
	}
	return start
}

// ownVariables reads variables of this process by their symbols.
func ownVariables(names ...string) map[string][]byte {
	values := map[string][]byte{}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return values
	}
	defer memory.Close()
	elf.Peek("/proc/self/exe", func(file *elf.File) {
		bias := auxiliary(os.Getpid(), hostArch(), snapshot.AtEntry) - file.Entry
		symbols := file.Symbols(stdelf.SHT_SYMTAB)
		for i := 0; i < symbols.Len() && len(values) < len(names); i++ {
			symbol := symbols.At(i)
			for _, name := range names {
				if symbol.Type == stdelf.STT_OBJECT && string(symbols.Name(symbol)) == name {
					value := make([]byte, symbol.Size)
					n, _ := memory.ReadAt(value, int64(bias+symbol.Value))
					values[name] = value[:n]
				}
			}
		}
	})
	return values
}
