package logs

import "strings"

const (
	// espDigits is the width of ESP-IDF's numbers. Some releases print no space between two frames.
	espDigits = 8
	// espStepBack is what it takes from each pc, the faulting one too.
	espStepBack = 3
)

// readESP reads the panic of ESP-IDF: pairs of pc and sp, the true pc above them, and the firmware's hash below.
//
//	PC      : 0x400d1a2e  PS      : 0x00060233
//	Backtrace: 0x400d1a2b:0x3ffb1f20 0x400d1b00:0x3ffb1f40
//	ELF file SHA256: b8b886e3804b1cdc
func readESP(line string, into *block) bool {
	if s := after(line, "PC      : "); s.ok() {
		into.faultingPC = s.hex()
		return s.ok()
	}
	if s := after(line, "ELF file SHA256: "); s.ok() && into.last() != nil {
		if hash := strings.ToLower(s.take(isHex)); strings.Trim(hash, "0") != "" {
			into.describeTrace(func(frame *site) { frame.fileHash = hash })
		}
		return true
	}
	s := after(line, "Backtrace:")
	for number := 0; ; number++ {
		s.skipSpaces()
		pc := readESPNumber(&s)
		s.expect(":")
		sp := readESPNumber(&s)
		if !s.ok() {
			return number > 0
		}
		if number == 0 && pc+espStepBack == into.faultingPC {
			pc = into.faultingPC
		}
		into.add(site{number: number, role: exact, address: some(pc), sp: sp})
	}
}

func readESPNumber(s *scanner) uint64 {
	s.expect("0x")
	digits := scanner{s.rest[:min(espDigits, len(s.rest))], s.failed}
	text := digits.take(isHex)
	s.rest = s.rest[len(text):]
	return s.number(text, 16, 32)
}
