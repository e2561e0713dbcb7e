package lastwords

import (
	"encoding/binary"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Where a thrown std::exception and its parts are, from base.
const (
	base                                         = 0x10_0000
	object, table, typeInfo, method, name, words = 0x00, 0x20, 0x40, 0x80, 0xc0, 0xe0

	returnsMember = "\x48\x8b\x47\x08\xc3"
)

// links are the words that lead from the object to its text.
var links = map[uint64]uint64{object: table, object + 8: words, table + 16: method, typeInfo + 8: name}

// thrown lays out an exception whose what() is some code for x86-64.
func thrown(what string) []byte {
	memory := make([]byte, 0x100)
	for offset, target := range links {
		binary.LittleEndian.PutUint64(memory[offset:], base+target)
	}
	copy(memory[method:], what)
	copy(memory[name:], "St9exception")
	copy(memory[words:], "disk full")
	return memory
}

func snapshotOf(arch string, memory []byte) *snapshot.Snapshot {
	return &snapshot.Snapshot{
		Arch: cpus.Named(arch), System: system.Linux, Memory: snapshot.Blocks{{Address: base, Data: memory}},
		Regions: []snapshot.Region{{Start: base, End: base + module.PageSize, Readable: true, Writable: true, Executable: true}},
	}
}

func messageOf(memory []byte) string {
	return Thrown(snapshotOf("amd64", memory), base+object, base+typeInfo).Message
}

func TestOnlyAnAccessorHasAText(t *testing.T) {
	for what, want := range map[string]string{
		returnsMember:                      "disk full",
		"\xeb\xfe":                         "", // it loops
		"\xe8\xfb\xff\xff\xff":             "", // it calls itself
		"\x48\x89\x37" + returnsMember:     "", // it writes to the object
		"\x0f\x05" + returnsMember:         "", // it makes a system call
		"\x48\x8b\x47\x08\x48\xd1\xe0\xc3": "", // it computes
	} {
		if got := messageOf(thrown(what)); got != want {
			t.Errorf("%x gives %q, not %q", what, got, want)
		}
	}
}

func TestAScrambledExceptionHasNoText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		damage := rapid.Uint64Min(0x100).Draw(t, "damage")
		for offset, target := range links {
			memory := thrown(returnsMember)
			binary.LittleEndian.PutUint64(memory[offset:], (base+target)^damage)
			if got := messageOf(memory); got != "" {
				t.Fatalf("with the word at %#x damaged, it says %q", offset, got)
			}
		}
	})
}

func FuzzLastWords(f *testing.F) {
	f.Add(thrown(returnsMember))
	f.Fuzz(func(t *testing.T, memory []byte) {
		frames := []unwind.Frame{{SP: base}, {SP: base + 0x40}, {SP: base + 0x80}}
		for _, arch := range []string{"amd64", "386", "arm", "arm64"} {
			s := snapshotOf(arch, memory)
			header, _ := HeaderAt(s, base+typeInfo)
			begun, _ := PanicIn(s, frames)
			unwinding, _ := PanicUnwinding(s, frames)
			_, finding := SanitizerReport(s, base)
			for _, message := range []string{
				Thrown(s, base+object, base+typeInfo).Message, header.Exception().Message, begun.Message, unwinding.Message, finding,
				PanicPayloadIn(s, base, base+0x40), Race(s, base, base+0x40), UndefinedBehavior(s, "add_overflow", base),
			} {
				if !utf8.ValidString(message) || len(message) > 3*maxMessage {
					t.Errorf("on %s it says %q", arch, message)
				}
			}
		}
	})
}
