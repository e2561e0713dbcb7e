package codeflow

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// here is where the tests put their code.
const here = 0x10000

const usual, thumb = cpu.Standard, cpu.Compact

func sourceOf(arch *cpu.Arch, code []byte) Source {
	return Source{Arch: arch, Stretches: []cpu.Stretch{{Address: here, Bytes: code}}}
}

func bytesOf(t testing.TB, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.NewReplacer(" ", "", "|", "").Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func describe(arch *cpu.Arch, r rule.Rule) string {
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
		name       string
		arch       *cpu.Arch
		returns    bool
		mode       cpu.Mode
		code, want string
	}{
		// push rbx; sub rsp, 32; call rax; add rsp, 32; pop rbx; ret
		{"after a call", x86.AMD64, true, usual, "53 4883ec20 ffd0 | 4883c420 5b c3", "rsp+48 rbx@-16 rip@-8"},
		{"in the prologue", x86.AMD64, false, usual, "53 | 4883ec20 ffd0 4883c420 5b c3", "rsp+16 rbx@-16 rip@-8"},
		{"at the return", x86.AMD64, false, usual, "53 4883ec20 ffd0 4883c420 5b | c3", "rsp+8 rip@-8"},
		{"after no call", x86.AMD64, true, usual, "53 4883ec20 | 4883c420 5b c3", ""},
		// f: push rbx; sub rsp, 16; call stop. g: push rbp; pop rbp; ret. stop: ud2
		{"before the next function", x86.AMD64, true, usual, "53 4883ec10 e803000000 | 55 5d c3 0f0b", "rsp+32 rbx@-16 rip@-8"},
		// vfork: pop rdi; mov eax, 58; syscall; push rdi; ret
		{"return address in a register", x86.AMD64, false, usual, "5f b83a000000 0f05 | 57 c3", "rsp+0 rip=rdi"},
		// clone: syscall; test eax, eax; jnz out; xor ebp, ebp; pop rdi; call r9; mov edi, eax; xor eax, eax; mov al, 60; syscall; hlt; out: ret
		{"a thread's root", x86.AMD64, true, usual, "0f05 85c0 750f 31ed 5f 41ffd1 | 89c7 31c0 b03c 0f05 f4 c3", "rsp+0 rip?"},
		// jmp [slot]; push 1; jmp head. head: push [got]; jmp [got]
		{"a lazy stub", x86.AMD64, false, usual, "ff2500100000 6801000000 | e900000000 ff3500100000 ff2500100000", "rsp+16 rip@-8"},
		// push esi; push 1; push 2; call pops8; pop esi; ret. pops8: ret 8
		{"a callee that pops", x86.I386, true, usual, "56 6a01 6a02 e802000000 | 5e c3 c20800", "esp+16 esi@-8 eip@-4"},
		// push {r4, lr}; cmp r0, #0; popeq {r4, lr}; bxeq lr; mov lr, pc; ldr pc, [r0]; pop {r4, pc}
		{"past a conditional return", arm.Arch, true, usual, "10402de9 000050e3 1040bd08 1eff2f01 0fe0a0e1 00f090e5 | 1080bde8", "sp+8 r4@-8 lr@-4"},
		// push {r4, lr}; vpush {d8}; cmp r0, #0; itt ne; vpopne {d8}; popne {r4, pc}; ldr r0, [r0]; vpop {d8}; pop {r4, pc}
		{"past an IT block", arm.Arch, false, thumb, "10b5 2ded028b 0028 1cbf bdec028b 10bd | 0068 bdec028b 10bd", "sp+16 r4@-8 lr@-4"},
		// push {r4, lr}; blx r0; pop {r4}; pop {r1}; bx r1
		{"an interworking return", arm.Arch, true, thumb, "10b5 8047 | 10bc 02bc 0847", "sp+8 r4@-8 lr@-4"},
		// stp x29, x30, [sp, #-32]!; bl saves; mov x19, x0; blr x0; brk. saves: stp x20, x19, [sp, #16]; ret
		{"an outlined prologue", arm64.Arch, true, usual, "fd7bbea9 04000094 f30300aa 00003fd6 | 000020d4 f44f01a9 c0035fd6", "sp+32 x19@-8 x20@-16 x29@-32 x30@-24"},
		// pacibsp; stp x29, x30, [sp, #-32]!; blr x0; ldp x29, x30, [sp], #32; retab
		{"a signed return address", arm64.Arch, true, usual, "7f2303d5 fd7bbea9 00003fd6 | fd7bc2a8 ff0f5fd6", "sp+32 x29@-32 x30@-24"},
	} {
		t.Run(c.name, func(t *testing.T) {
			before, _, _ := strings.Cut(c.code, "|")
			pc := cpu.Exact(here + uint64(len(bytesOf(t, before))))
			if c.returns {
				pc = cpu.Return(pc.Address())
			}
			got := ""
			if r, ok := New(sourceOf(c.arch, bytesOf(t, c.code))).Rule(pc.In(c.mode)); ok {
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
		arch       *cpu.Arch
		mode       cpu.Mode
		code, text string
		// accesses are r or w and the address, when each register holds 0x100 times its number plus one.
		accesses string
	}{
		{x86.AMD64, usual, "f30f1efa", "endbr64", ""},
		{x86.AMD64, usual, "8b449810", "mov eax, dword ptr [rax+4*rbx+0x10]", "r1110"},
		{x86.AMD64, usual, "488d4708", "lea rax, [rdi+0x8]", ""},
		{x86.AMD64, usual, "830701", "add dword ptr [rdi], 0x1", "w600"},
		{x86.AMD64, usual, "833f01", "cmp dword ptr [rdi], 0x1", "r600"},
		{x86.AMD64, usual, "890510000000", "mov dword ptr [rip+0x10], eax", "w10016"},
		{x86.AMD64, usual, "f3a4", "rep movsb byte ptr [rdi], byte ptr [rsi]", "r500 w600"},
		{x86.AMD64, usual, "ff10", "call qword ptr [rax]", "r100 w7f8"},
		{x86.AMD64, usual, "64488b042528000000", "mov rax, qword ptr fs:[0x28]", "r?"},
		{x86.AMD64, usual, "c5fe7f07", "(bytes c5 fe 7f 07)", "w600"},
		{x86.AMD64, usual, "62e1fe286f06", "(bytes 62 e1 fe 28 6f 06)", "r500"},
		{x86.AMD64, usual, "e8fb000000", "call 0x10100", "w7f8"},
		{x86.I386, usual, "a300000000", "mov dword ptr [0x0], eax", "w0"},
		{x86.I386, usual, "dd1b", "fstp qword ptr [ebx], st0", "w400"},
		{x86.I386, usual, "55", "push ebp", "w4fc"},
		{arm.Arch, usual, "042091e4", "ldr r2, [r1], #4", "r200"},
		{arm.Arch, usual, "022181e7", "str r2, [r1, r2, lsl #2]", "we00"},
		{arm.Arch, usual, "10402de9", "push {r4, lr}", "wdf8"},
		{arm.Arch, usual, "020b01ed", "vstr d0, [r1, #-8]", "w1f8"},
		{arm.Arch, thumb, "4860", "str r0, [r1, #4]", "w204"},
		{arm.Arch, thumb, "11f8012d", "ldrb r2, [r1, #-1]!", "r1ff"},
		{arm.Arch, thumb, "00f07ef8", "bl 0x10100", ""},
		{arm64.Arch, usual, "1f0400b9", "str wzr, [x0,#4]", "w104"},
		{arm64.Arch, usual, "207862f8", "ldr x0, [x1,x2,lsl #3]", "r1a00"},
		{arm64.Arch, usual, "fd7bbea9", "stp x29, x30, [sp,#-32]!", "w1fe0 w1fe8"},
		{arm64.Arch, usual, "2000c03d", "ldr q0, [x1]", "r200"},
		{arm64.Arch, usual, "3f2303d5", "paciasp", ""},
	} {
		code, at := bytesOf(t, c.code), cpu.Place{Address: here, Mode: c.mode}
		if size, text := c.arch.Disassemble(code, at, nil); size != len(code) || text != c.text {
			t.Errorf("%s is %q of %d bytes, want %q", c.code, text, size, c.text)
		}
		var registers cpu.Registers
		for r := range cpu.None {
			registers.Put(r, uint64(r+1)<<8)
		}
		var accesses []string
		in, _ := c.arch.Decode(code, at)
		for _, access := range c.arch.Accesses(&in) {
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
		arch *cpu.Arch
		mode cpu.Mode
		code string
		want []cpu.Call
	}{
		{x86.AMD64, usual, "ff1500010000", []cpu.Call{{Address: here, Return: here + 6, Kind: cpu.Slot, Target: cpu.Place{Address: here + 0x106}}}},
		{x86.AMD64, usual, "4889c7 ffe0", nil},
		{arm.Arch, usual, "0fe0a0e1 13ff2fe1", []cpu.Call{{Address: here, Return: here + 8}}}, // mov lr, pc; bx r3
		{arm.Arch, usual, "0000a0e1 13ff2fe1", nil},
		{arm.Arch, usual, "400000fb", []cpu.Call{{Address: here, Return: here + 4, Kind: cpu.Direct, Target: cpu.Place{Address: here + 0x10a, Mode: thumb}}}},
		{arm.Arch, thumb, "00f07ee8", []cpu.Call{{Address: here, Return: here + 4, Kind: cpu.Direct, Target: cpu.Place{Address: here + 0x100}}}},
	} {
		code := bytesOf(t, c.code)
		if got := c.arch.CallsBefore(code, cpu.Place{Address: here + uint64(len(code)), Mode: c.mode}); !slices.Equal(got, c.want) {
			t.Errorf("%s gives %+v, want %+v", c.code, got, c.want)
		}
	}
	// bl veneer; veneer: bx r3
	code := New(sourceOf(arm.Arch, bytesOf(t, "00f000f8 1847 c046 c046 c046")))
	if calls := code.CallsBefore(cpu.Place{Address: here + 4, Mode: thumb}); len(calls) != 1 || calls[0].Kind != cpu.Indirect {
		t.Errorf("a call by way of a veneer gives %+v", calls)
	}
}

// readAll asks everything of some code, which need not be code at all.
func readAll(t *testing.T, code *Code, mode cpu.Mode, step uint64) {
	arch, bytes := code.source.Arch, code.source.Stretches[0]
	for at := (cpu.Place{Address: here, Mode: mode}); at.Address < bytes.End()+step; at.Address += step {
		for _, pc := range []cpu.PC{at.Exact(), at.Return()} {
			if r, ok := code.Rule(pc); ok && r.CFA.Expression == nil && r.CFA.Register >= cpu.None {
				t.Errorf("the rule at %#x counts from no register", at.Address)
			}
			code.FrameSize(pc)
			code.CandidateRules(pc)
		}
		if f, ok := code.FunctionAround(at); ok && (at.Address < f.Start || at.Address >= f.End) {
			t.Errorf("the function around %#x is %+v", at.Address, f)
		}
		if size, _ := arch.Disassemble(bytes.From(at.Address), at, nil); size > len(bytes.From(at.Address)) {
			t.Errorf("the instruction at %#x runs past the end", at.Address)
		}
		code.Stub(at)
		code.RuleInEpilogue(at)
		code.StartsThread(at)
	}
	code.Branches(cpu.Place{Address: here, Mode: mode}, bytes.End())
	code.AddressTaken(here)
}

// codeFor picks a CPU, an instruction set, a convention and whether there are symbols by the bits of kind.
func codeFor(kind uint8, data []byte) (*Code, cpu.Mode) {
	source := sourceOf(cpus.All[int(kind&0x1f)%len(cpus.All)], data)
	source.Entry, source.CalleesPop = here, kind&0x40 != 0 && source.Arch.PushesArguments()
	if kind&0x80 != 0 {
		source.Bounds = func(address uint64) (Function, bool) {
			return Function{Start: address &^ 63, End: address | 63 + 1, Part: address&64 != 0, Owner: here}, true
		}
	}
	return New(source), source.Arch.PlaceOf(uint64(kind >> 5 & 1)).Mode
}

func TestRandomBytes(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 8 * len(cpus.All) {
		data := make([]byte, 600)
		_, _ = random.Read(data)
		code, mode := codeFor(uint8(i/8|i%8<<5), data)
		var readers sync.WaitGroup
		for _, step := range []uint64{4, 7} {
			readers.Go(func() { readAll(t, code, mode, step) })
		}
		readers.Wait()
	}
}

func FuzzCode(f *testing.F) {
	for kind, text := range map[uint8]string{
		0: "56 6a01 e802000000 5e c3 c20400", 1: "55 4889e5 53 4883e4e0 e802000000 ffe0 488b5df8 c9 c3",
		2: "10402de9 020050e3 00f19f97 010000ea 00000100 1080bde8", 2 | 0x20: "10b5 0228 03d8 dfe800f0 0203 0400 8047 10bd",
		3: "fd7bbea9 00003fd6 fd7bc2a8 c0035fd6", 4: "4111 06e4 ef008000 a260 4101 8280", 5: "ef02c000 0297 6f008000 4111 06c6 8282",
		6: "27bdffe0 afbf001c 0320f809 00000000 8fbf001c 03e00008 27bd0020", 7: "e0ffbd27 02008010 1c00bfaf 09f82003 1c00bf8f 0800e003 2000bd27",
	} {
		f.Add(kind, bytesOf(f, text))
		f.Add(kind|0x80, bytesOf(f, text))
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		code, mode := codeFor(kind, data[:min(len(data), 512)])
		readAll(t, code, mode, 1)
	})
}
