package code

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
)

// TestDecodersAgreeWithObjdump reads libm, which has every extension of each instruction set.
func TestDecodersAgreeWithObjdump(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPSLE} {
		t.Run(tc.Name, func(t *testing.T) {
			// libmvec has AVX-512, but only x86-64 has it.
			for _, name := range []string{"libm.so.6", "libmvec.so.1"}[:map[bool]int{false: 1, true: 2}[tc.Arch == "amd64"]] {
				path := oracle.Library(t, tc, name)
				image := oracle.Load(t, testbed.Read(t, path))
				listing, faults := oracle.Listing(t, tc, path), 0
				for _, want := range listing {
					if fault := compareDecoding(image.Arch, want); fault != "" && faults < 10 {
						t.Errorf("%s at %#x (% x): %s", want.Text, want.Address, want.Bytes, fault)
						faults++
					}
				}
				if len(listing) < 10000 {
					t.Errorf("objdump lists only %d instructions of %s", len(listing), name)
				}
			}
		})
	}
}

func compareDecoding(arch *cpu.Arch, want oracle.Instruction) string {
	// objdump joins fwait to the instruction after it, and shows data that is among stripped code as best it can.
	if arch.CallPushes() && want.Bytes[0] == 0x9b || strings.Contains(want.Text, "UNDEFINED") {
		return ""
	}
	in, ok := arch.Decode(want.Bytes, want.Place())
	if !ok || in.Size != len(want.Bytes) {
		return fmt.Sprintf("its size is %d", in.Size)
	}
	calls := arch.CallsBefore(want.Bytes, want.Place().At(want.End()))
	if !want.Call || want.Bytes[0] == 0xe8 && arch.CallPushes() && in.Flow == cpu.Next {
		return ""
	}
	if arch.DelaySlot != 0 && in.Flow == cpu.Next {
		return "" // it only gets the pc
	}
	if in.Flow != cpu.Calls || len(calls) == 0 {
		return "it is no call"
	}
	target, err := strconv.ParseUint(strings.Fields(want.Text)[1], 16, 64)
	if direct := err == nil && strings.Contains(want.Text, "<"); direct != (calls[0].Kind == cpu.Direct) || direct && calls[0].Target.Address != target {
		return fmt.Sprintf("it is %+v", calls[0])
	}
	return ""
}

func TestThumbText(t *testing.T) {
	// objdump adds comments, widths, the conditions of IT blocks and other names for registers.
	noise := regexp.MustCompile(`\s*(@.*|<.*)|\.[nw]\b|, #0\b|#|0x`)
	normal := func(text string) string {
		text = strings.NewReplacer("sl", "r10", "fp", "r11", "ip", "r12", "lsl", "lsl", "\t", " ").Replace(noise.ReplaceAllString(text, ""))
		return strings.NewReplacer("ldmia sp!,", "pop", "stmdb sp!,", "push").Replace(text)
	}
	var named, all, inBlock int
	for _, want := range oracle.Listing(t, testbed.Thumb2, testbed.Thumb2.Build(t, frames, "-O2", "-static")) {
		if inBlock--; want.Mode != cpu.Compact || inBlock >= 0 {
			continue
		}
		if mnemonic := strings.Fields(want.Text)[0]; strings.HasPrefix(mnemonic, "it") {
			inBlock = len(mnemonic) - 1
		}
		size, text := arm.Arch.Disassemble(want.Bytes, want.Place(), nil)
		if all++; strings.HasPrefix(text, "(bytes") {
			continue
		}
		if named++; size != len(want.Bytes) || normal(text) != normal(want.Text) {
			t.Fatalf("% x is %q, want %q", want.Bytes, text, want.Text)
		}
	}
	if named < all*97/100 || all < 10000 {
		t.Errorf("only %d of %d instructions have a name", named, all)
	}
}
