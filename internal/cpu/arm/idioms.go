package arm

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

func mayCallInARM(code *cpu.Stretch, address uint64) bool {
	word := code.From(address)
	return len(word) >= 4 && (word[3]&0x0f == 0x0b || word[3] == 0xfa) && looksLikeARM(code, address)
}

func mayCallInThumb(code *cpu.Stretch, address uint64) bool {
	word := code.From(address)
	return len(word) >= 4 && word[1]&0xf8 == 0xf0 && word[3]&0xc0 == 0xc0 && !looksLikeARM(code, address)
}

// looksLikeARM tells ARM code from Thumb by the words around an address: in ARM code, most run always.
func looksLikeARM(code *cpu.Stretch, address uint64) bool {
	const words, always = 8, 0xe
	around := code.From(max(address&^3, code.Address+4*words/2) - 4*words/2)
	count := 0
	for i := 0; i < words && len(around) >= 4; i, around = i+1, around[4:] {
		if binary.LittleEndian.Uint32(around)>>28 == always {
			count++
		}
	}
	return count >= words/2
}

// keepsSPInIP knows the first instruction of an APCS frame.
func keepsSPInIP(e cpu.Effect) bool { return e.Register == ip && e.Base == sp && e.Offset == 0 }

// isCallVia knows libgcc's _call_via_rN, a lone bx, with which Thumb-1 calls through a pointer.
func isCallVia(helper []byte) bool {
	return len(helper) >= 7 && helper[1] == 0x47 && helper[0]&0x87 == 0 && helper[0] < 0x70
}
