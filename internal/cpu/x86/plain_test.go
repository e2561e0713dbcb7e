package x86

import (
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
)

func TestPlainInstructionsAreAsOutlined(t *testing.T) {
	plain := 0
	for _, prefix := range []string{"", "\x41", "\x48", "\x4f", "\x66"} {
		for n := range 1 << 16 {
			for _, sib := range []byte{0x24, 0x25} {
				code := append([]byte(prefix), byte(n>>8), byte(n), sib, 1, 2, 3, 4, 5, 6, 7, 8)
				size := plainSize(code)
				if size == 0 {
					continue
				}
				if plain++; outline(code, 0) != (cpu.Outline{Size: uint8(size)}) || plainSize(code[:size-1]) != 0 {
					t.Fatalf("% x is taken for %d plain bytes, but is %+v", code, size, outline(code, 0))
				}
			}
		}
	}
	if plain == 0 {
		t.Error("no instruction is plain")
	}
}
