package logs

import (
	"strings"

	"github.com/backtrail/backtrail/internal/logs/facts"
)

const (
	// espWidth is that of ESP-IDF's numbers. Some releases print no space between two frames.
	espWidth = len("0x400d1a2b")
	// espStepBack is what it takes from each pc, the faulting one too.
	espStepBack = 3
	espPatience = 12
)

// readESP reads the panic of ESP-IDF: pairs of pc and sp, with the true pc above them and the firmware's hash below.
//
//	PC      : 0x400d1a2e  PS      : 0x00060233
//	Backtrace: 0x400d1a2b:0x3ffb1f20 0x400d1b00:0x3ffb1f40
//	ELF file SHA256: b8b886e3804b1cdc
func readESP(line string, into *block) bool {
	if _, text, ok := strings.Cut(line, "ELF file SHA256: "); ok {
		hash, _ := facts.Leading(strings.ToLower(text), facts.IsHex)
		for i := len(into.mentions) - 1; i >= 0 && into.mentions[i].fileHash == "" && strings.Trim(hash, "0") != ""; i-- {
			into.mentions[i].fileHash = hash
		}
		return true
	}
	_, text, _ := strings.Cut(line, "Backtrace:")
	for number := 0; ; number++ {
		first, second, _ := strings.Cut(strings.TrimLeft(text, " \t"), ":")
		second, text = second[:min(espWidth, len(second))], second[min(espWidth, len(second)):]
		pc, isPC := parseNumber(first)
		sp, isSP := parseNumber(second)
		if !isPC || !isSP || len(first) > espWidth || !strings.HasPrefix(first, "0x") || !strings.HasPrefix(second, "0x") {
			return number > 0
		}
		if faulting := into.faultingPC; number == 0 && faulting != nil && pc+espStepBack == faulting.Address.Value {
			pc += espStepBack
		}
		into.add(&mention{Frame: facts.Frame{Number: number, Address: facts.Some(pc)}, role: unchecked, standing: sure, sp: sp}, "esp", espPatience)
	}
}
