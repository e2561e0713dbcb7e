package arm64

import (
	"encoding/binary"
	"sync"

	"golang.org/x/arch/arm64/arm64asm"
)

// branchGuards names the instructions that arm64asm is too old to know.
var branchGuards = map[uint32]string{
	0xd503233f: "paciasp", 0xd503237f: "pacibsp", 0xd50323bf: "autiasp", 0xd50323ff: "autibsp", 0xd65f0bff: "retaa", 0xd65f0fff: "retab",
	0xd503245f: "bti c", 0xd503249f: "bti j", 0xd50324df: "bti jc", 0xd50320ff: "xpaclri",
}

// textLock guards arm64asm, which notes in a global table each form that it meets.
var textLock sync.Mutex

func text(code []byte, _ uint64) string {
	if name, ok := branchGuards[binary.LittleEndian.Uint32(code)]; ok {
		return name
	}
	textLock.Lock()
	defer textLock.Unlock()
	decoded, err := arm64asm.Decode(code)
	if err != nil {
		return ""
	}
	return arm64asm.GNUSyntax(decoded)
}
