//go:build linux

package throws

import (
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/x86"
)

func TestOnlyMovableInstructionsAreReplaced(t *testing.T) {
	const function, page, refused = 0x500000, 0x4f0000, -1
	cases := []struct {
		name string
		arch *cpu.Arch
		mode cpu.Mode
		code string
		// jumpAt is the offset of the jump in the function.
		jumpAt int
	}{
		{"pushes", x86.AMD64, 0, "\x41\x57\x41\x56\x53\x50", 0},
		{"endbr64 stays", x86.AMD64, 0, "\xf3\x0f\x1e\xfa\x41\x54\x49\x89\xd4", 4},
		{"ret and padding", x86.AMD64, 0, "\xc3\x0f\x1f\x40\x00", 0},
		{"ret and another function", x86.AMD64, 0, "\xc3\x55\x48\x89\xe5", refused},
		{"relative to rip", x86.AMD64, 0, "\x48\x83\x3d\x00\x01\x00\x00\x00", refused},
		{"a branch", x86.AMD64, 0, "\x48\x85\xff\x74\x10", refused},
		{"cut short", x86.AMD64, 0, "\x55", refused},
		{"a call for its own address", x86.I386, 0, "\x56\x53\xe8\x99\xc4\xff\xff", 0},
		{"stp", arm64.Arch, 0, "\xfd\x7b\xbd\xa9", 0},
		{"paciasp stays", arm64.Arch, 0, "\x3f\x23\x03\xd5\xfd\x7b\xbd\xa9", 4},
		{"adrp", arm64.Arch, 0, "\x01\x00\x00\x90", refused},
		{"push", arm.Arch, 0, "\x70\x40\x2d\xe9", 0},
		{"a literal", arm.Arch, 0, "\x10\x30\x9f\xe5", refused},
		{"Thumb's push and mov", arm.Arch, cpu.Compact, "\x70\xb5\x04\x46\x0d\x46", 0},
		{"Thumb's literal", arm.Arch, cpu.Compact, "\x70\xb5\x04\x4b\x0d\x46", refused},
	}
	for _, c := range cases {
		for name, write := range stubs {
			hooked := &target{Place: cpu.Place{Address: function, Mode: c.mode}, code: []byte(c.code), write: write, thrower: new(target)}
			stub, jump := assemble(c.arch, page+codeOffset, 0x70001000, hooked)
			if stub.End() > page+pageSize {
				t.Errorf("%s: the stub of %s takes %d bytes", c.arch.Name, name, len(stub.Bytes))
			}
			in, _ := c.arch.Decode(jump.Bytes, hooked.At(jump.Address))
			leadsToStub := jump.Address == function+uint64(c.jumpAt) && in.Flow == cpu.Jumps && in.Target.Address == stub.Address
			if c.jumpAt == refused && jump.Bytes != nil || c.jumpAt != refused && !leadsToStub {
				t.Errorf("%s, %s: the jump is % x at %#x", c.arch.Name, c.name, jump.Bytes, jump.Address)
			}
		}
	}
}
