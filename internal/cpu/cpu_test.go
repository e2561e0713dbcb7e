package cpu

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// here is where the tests put their code.
const here = 0x10000

func bytesOf(t testing.TB, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.NewReplacer(" ", "", "|", "").Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func describe(arch *Arch, r rule.Rule) string {
	text := fmt.Sprintf("%s%+d", arch.RegisterNames[r.CFA.Register], r.CFA.Offset)
	for _, saved := range r.Saved {
		switch name := arch.RegisterNames[saved.Register]; saved.How {
		case rule.AtOffset:
			text += fmt.Sprintf(" %s@%d", name, saved.Offset)
		case rule.InRegister:
			text += fmt.Sprintf(" %s=%s", name, arch.RegisterNames[saved.From])
		default:
			text += " " + name + "?"
		}
	}
	return text
}

// TestBareCode reads code that is in no image. A bar marks the pc.
func TestBareCode(t *testing.T) {
	for _, c := range []struct {
		name           string
		arch           *Arch
		returns, thumb bool
		code, want     string
	}{
		// push rbx; sub rsp, 32; call rax; add rsp, 32; pop rbx; ret
		{"after a call", AMD64, true, false, "53 4883ec20 ffd0 | 4883c420 5b c3", "rsp+48 rbx@-16 rip@-8"},
		{"in the prologue", AMD64, false, false, "53 | 4883ec20 ffd0 4883c420 5b c3", "rsp+16 rbx@-16 rip@-8"},
		{"at the return", AMD64, false, false, "53 4883ec20 ffd0 4883c420 5b | c3", "rsp+8 rip@-8"},
		{"after no call", AMD64, true, false, "53 4883ec20 | 4883c420 5b c3", ""},
		// f: push rbx; sub rsp, 16; call stop. g: push rbp; pop rbp; ret. stop: ud2
		{"before the next function", AMD64, true, false, "53 4883ec10 e803000000 | 55 5d c3 0f0b", "rsp+32 rbx@-16 rip@-8"},
		// vfork: pop rdi; mov eax, 58; syscall; push rdi; ret
		{"return address in a register", AMD64, false, false, "5f b83a000000 0f05 | 57 c3", "rsp+0 rip=rdi"},
		// clone: syscall; test eax, eax; jnz out; xor ebp, ebp; pop rdi; call r9; mov edi, eax; xor eax, eax; mov al, 60; syscall; hlt; out: ret
		{"a thread's root", AMD64, true, false, "0f05 85c0 750f 31ed 5f 41ffd1 | 89c7 31c0 b03c 0f05 f4 c3", "rsp+0 rip?"},
		// jmp [slot]; push 1; jmp head. head: push [got]; jmp [got]
		{"a lazy stub", AMD64, false, false, "ff2500100000 6801000000 | e900000000 ff3500100000 ff2500100000", "rsp+16 rip@-8"},
		// push esi; push 1; push 2; call pops8; pop esi; ret. pops8: ret 8
		{"a callee that pops", I386, true, false, "56 6a01 6a02 e802000000 | 5e c3 c20800", "esp+16 esi@-8 eip@-4"},
		// push {r4, lr}; cmp r0, #0; popeq {r4, lr}; bxeq lr; mov lr, pc; ldr pc, [r0]; pop {r4, pc}
		{"past a conditional return", ARM, true, false, "10402de9 000050e3 1040bd08 1eff2f01 0fe0a0e1 00f090e5 | 1080bde8", "sp+8 r4@-8 lr@-4"},
		// push {r4, lr}; vpush {d8}; cmp r0, #0; itt ne; vpopne {d8}; popne {r4, pc}; ldr r0, [r0]; vpop {d8}; pop {r4, pc}
		{"past an IT block", ARM, false, true, "10b5 2ded028b 0028 1cbf bdec028b 10bd | 0068 bdec028b 10bd", "sp+16 r4@-8 lr@-4"},
		// push {r4, lr}; blx r0; pop {r4}; pop {r1}; bx r1
		{"an interworking return", ARM, true, true, "10b5 8047 | 10bc 02bc 0847", "sp+8 r4@-8 lr@-4"},
		// stp x29, x30, [sp, #-32]!; bl saves; mov x19, x0; blr x0; brk. saves: stp x20, x19, [sp, #16]; ret
		{"an outlined prologue", ARM64, true, false, "fd7bbea9 04000094 f30300aa 00003fd6 | 000020d4 f44f01a9 c0035fd6", "sp+32 x19@-8 x20@-16 x29@-32 x30@-24"},
		// pacibsp; stp x29, x30, [sp, #-32]!; blr x0; ldp x29, x30, [sp], #32; retab
		{"a signed return address", ARM64, true, false, "7f2303d5 fd7bbea9 00003fd6 | fd7bc2a8 ff0f5fd6", "sp+32 x29@-32 x30@-24"},
	} {
		t.Run(c.name, func(t *testing.T) {
			before, _, _ := strings.Cut(c.code, "|")
			pc := Exact(here + uint64(len(bytesOf(t, before))))
			if c.returns {
				pc = Return(pc.Address())
			}
			got := ""
			if r, ok := (&Code{Arch: c.arch, Address: here, Bytes: bytesOf(t, c.code)}).Rule(pc, c.thumb); ok {
				got = describe(c.arch, r)
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestInstructions(t *testing.T) {
	for _, c := range []struct {
		arch       *Arch
		thumb      bool
		code, text string
		// accesses are r or w and the address, when each register holds 0x100 times its number plus one.
		accesses string
	}{
		{AMD64, false, "f30f1efa", "endbr64", ""},
		{AMD64, false, "8b449810", "mov eax, dword ptr [rax+4*rbx+0x10]", "r1110"},
		{AMD64, false, "488d4708", "lea rax, [rdi+0x8]", ""},
		{AMD64, false, "830701", "add dword ptr [rdi], 0x1", "w600"},
		{AMD64, false, "833f01", "cmp dword ptr [rdi], 0x1", "r600"},
		{AMD64, false, "890510000000", "mov dword ptr [rip+0x10], eax", "w10016"},
		{AMD64, false, "f3a4", "rep movsb byte ptr [rdi], byte ptr [rsi]", "r500 w600"},
		{AMD64, false, "ff10", "call qword ptr [rax]", "r100 w7f8"},
		{AMD64, false, "64488b042528000000", "mov rax, qword ptr fs:[0x28]", "r?"},
		{AMD64, false, "c5fe7f07", "(bytes c5 fe 7f 07)", "w600"},
		{AMD64, false, "62e1fe286f06", "(bytes 62 e1 fe 28 6f 06)", "r500"},
		{AMD64, false, "e8fb000000", "call 0x10100", "w7f8"},
		{I386, false, "a300000000", "mov dword ptr [0x0], eax", "w0"},
		{I386, false, "dd1b", "fstp qword ptr [ebx], st0", "w400"},
		{I386, false, "55", "push ebp", "w4fc"},
		{ARM, false, "042091e4", "ldr r2, [r1], #4", "r200"},
		{ARM, false, "022181e7", "str r2, [r1, r2, lsl #2]", "we00"},
		{ARM, false, "10402de9", "push {r4, lr}", "wdf8"},
		{ARM, false, "020b01ed", "vstr d0, [r1, #-8]", "w1f8"},
		{ARM, true, "4860", "str r0, [r1, #4]", "w204"},
		{ARM, true, "11f8012d", "ldrb r2, [r1, #-1]!", "r1ff"},
		{ARM, true, "00f07ef8", "bl 0x10100", ""},
		{ARM64, false, "1f0400b9", "str wzr, [x0,#4]", "w104"},
		{ARM64, false, "207862f8", "ldr x0, [x1,x2,lsl #3]", "r1a00"},
		{ARM64, false, "fd7bbea9", "stp x29, x30, [sp,#-32]!", "w1fe0 w1fe8"},
		{ARM64, false, "2000c03d", "ldr q0, [x1]", "r200"},
		{ARM64, false, "3f2303d5", "paciasp", ""},
	} {
		code := bytesOf(t, c.code)
		if size, text := c.arch.Disassemble(code, here, c.thumb, nil); size != len(code) || text != c.text {
			t.Errorf("%s is %q of %d bytes, want %q", c.code, text, size, c.text)
		}
		var registers Registers
		for r := range None {
			registers.Put(r, uint64(r+1)<<8)
		}
		var accesses []string
		for _, access := range c.arch.Accesses(code, here, c.thumb) {
			where := "?"
			if address, known := access.Address(c.arch, &registers); known {
				where = fmt.Sprintf("%x", address)
			}
			accesses = append(accesses, map[bool]string{false: "r", true: "w"}[access.Write]+where)
		}
		if got := strings.Join(accesses, " "); got != c.accesses {
			t.Errorf("%s uses %q, want %q", c.text, got, c.accesses)
		}
	}
}

func TestCallsBefore(t *testing.T) {
	for _, c := range []struct {
		arch  *Arch
		thumb bool
		code  string
		want  []Call
	}{
		{AMD64, false, "ff1500010000", []Call{{Address: here, Return: here + 6, Kind: Slot, Target: here + 0x106}}},
		{AMD64, false, "4889c7 ffe0", nil},
		{ARM, false, "0fe0a0e1 13ff2fe1", []Call{{Address: here, Return: here + 8}}}, // mov lr, pc; bx r3
		{ARM, false, "0000a0e1 13ff2fe1", nil},
		{ARM, false, "400000fb", []Call{{Address: here, Return: here + 4, Kind: Direct, Target: here + 0x10a, Thumb: true}}},
		{ARM, true, "00f07ee8", []Call{{Address: here, Return: here + 4, Kind: Direct, Target: here + 0x100}}},
	} {
		code := bytesOf(t, c.code)
		if got := c.arch.CallsBefore(code, here+uint64(len(code)), c.thumb); !slices.Equal(got, c.want) {
			t.Errorf("%s gives %+v, want %+v", c.code, got, c.want)
		}
	}
	// bl veneer; veneer: bx r3
	code := Code{Arch: ARM, Address: here, Bytes: bytesOf(t, "00f000f8 1847 c046 c046 c046")}
	if calls := code.CallsBefore(here+4, true); len(calls) != 1 || calls[0].Kind != Indirect {
		t.Errorf("a call by way of a veneer gives %+v", calls)
	}
}

// readAll asks everything of some code, which need not be code at all.
func readAll(t *testing.T, code *Code, thumb bool, step uint64) {
	arch := code.Arch
	for address := code.Address; address != code.end()+step-(code.end()-code.Address)%step; address += step {
		for _, pc := range []PC{Exact(address), Return(address)} {
			if r, ok := code.Rule(pc, thumb); ok && r.CFA.Expression == nil && r.CFA.Register >= None {
				t.Errorf("the rule at %#x counts from no register", address)
			}
			code.CFAOffset(pc, thumb, arch.SP)
			code.Readings(pc, thumb)
		}
		if f, ok := code.FunctionAround(address, thumb); ok && (address < f.Start || address >= f.End) {
			t.Errorf("the function around %#x is %+v", address, f)
		}
		if size, _ := arch.Disassemble(code.from(address), address, thumb, nil); size > len(code.from(address)) {
			t.Errorf("the instruction at %#x runs past the end", address)
		}
		arch.Accesses(code.from(address), address, thumb)
		code.Stub(address, thumb)
		code.RuleInEpilogue(address, thumb)
		code.StartsThread(address, thumb)
	}
	code.Branches(code.Address, code.end(), thumb)
	code.Constants(func(uint64) bool { return true })
}

func codeFor(kind uint8, data []byte) (code *Code, thumb bool) {
	code = &Code{Arch: []*Arch{AMD64, I386, ARM64, ARM, ARM}[kind%5], Address: here, Bytes: data, Entry: here, CalleesPop: kind%10 == 6}
	if kind >= 128 {
		code.Bounds = func(address uint64) (Function, bool) {
			return Function{Start: address &^ 63, End: address | 63 + 1, Part: address&64 != 0, Owner: here}, true
		}
	}
	return code, kind%5 == 4
}

func TestRandomBytes(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for kind := range uint8(40) {
		data := make([]byte, 2000)
		_, _ = random.Read(data)
		code, thumb := codeFor(kind+110, data)
		var readers sync.WaitGroup
		for _, step := range []uint64{4, 7} {
			readers.Go(func() { readAll(t, code, thumb, step) })
		}
		readers.Wait()
	}
}

func FuzzCode(f *testing.F) {
	for kind, text := range []string{
		"55 4889e5 53 4883e4e0 e802000000 ffe0 488b5df8 c9 c3", "56 6a01 e802000000 5e c3 c20400",
		"fd7bbea9 00003fd6 fd7bc2a8 c0035fd6", "10402de9 020050e3 00f19f97 010000ea 00000100 1080bde8", "10b5 0228 03d8 dfe800f0 0203 0400 8047 10bd",
	} {
		f.Add(uint8(kind), bytesOf(f, text))
		f.Add(uint8(kind+130), bytesOf(f, text))
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		code, thumb := codeFor(kind, data[:min(len(data), 512)])
		readAll(t, code, thumb, 1)
	})
}
