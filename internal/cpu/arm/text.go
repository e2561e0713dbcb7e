package arm

import (
	"sync"

	"golang.org/x/arch/arm/armasm"
)

// textLock guards armasm, which notes in a global table each form that it meets.
var textLock sync.Mutex

func armText(code []byte, _ uint64) string {
	textLock.Lock()
	defer textLock.Unlock()
	decoded, err := armasm.Decode(code, armasm.ModeARM)
	if err != nil {
		return ""
	}
	return armasm.GNUSyntax(decoded)
}
