// Package oracle checks what is read from instructions against binutils and the compiler's own tables.
package oracle

import (
	"encoding/hex"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/testbed"
)

// Instruction is a line of objdump's listing.
type Instruction struct {
	Address  uint64
	Bytes    []byte
	Mode     cpu.Mode
	Text     string
	Function string
	Call     bool
}

// Place returns the address with its instruction set.
func (in Instruction) Place() cpu.Place { return cpu.Place{Address: in.Address, Mode: in.Mode} }

// End returns the address of the next instruction.
func (in Instruction) End() uint64 { return in.Address + uint64(len(in.Bytes)) }

// Listing disassembles a file with a toolchain's objdump.
func Listing(t testing.TB, tc testbed.Toolchain, path string) []Instruction {
	t.Helper()
	objdump := "objdump"
	if tc.Sysroot != "" {
		objdump = filepath.Base(tc.Sysroot) + "-objdump"
	}
	testbed.Need(t, objdump)
	isCall := regexp.MustCompile(`^((bnd |notrack |addr32 |data16 |rex\.W )*call|(blx?(eq|ne|cs|cc|mi|pl|hi|ls|ge|lt|gt|le)?|blr|jalr?|bal)\s)`)
	var listing []Instruction
	var function string
	for line := range strings.Lines(testbed.Output(t, objdump, "-d", "--insn-width=16", path)) {
		if _, name, ok := strings.Cut(line, " <"); ok && strings.HasSuffix(name, ">:\n") {
			function = strings.TrimSuffix(name, ">:\n")
		}
		fields := strings.SplitN(strings.TrimSpace(line), "\t", 3)
		if len(fields) < 3 || strings.HasPrefix(fields[2], ".") || strings.Contains(fields[2], "(bad)") {
			continue
		}
		address, err := strconv.ParseUint(strings.TrimSuffix(fields[0], ":"), 16, 64)
		if err != nil {
			continue
		}
		in := Instruction{Address: address, Text: fields[2], Function: function, Call: isCall.MatchString(fields[2])}
		// RISC-V's PLT jumps with a jalr that links in t1.
		in.Call = in.Call && !strings.HasPrefix(in.Text, "jalr\tt1,")
		for unit := range strings.FieldsSeq(fields[1]) {
			code, _ := hex.DecodeString(unit)
			slices.Reverse(code)
			if in.Bytes = append(in.Bytes, code...); len(code) == 2 && tc.Arch == "arm" {
				in.Mode = cpu.Compact
			}
		}
		if last := len(listing) - 1; last >= 0 && listing[last].Call && tc.Arch == "mipsle" && len(listing[last].Bytes) == 4 {
			// A call returns after its delay slot.
			listing[last].Bytes = append(listing[last].Bytes, in.Bytes...)
			continue
		}
		listing = append(listing, in)
	}
	return listing
}
