package explain

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

const dataAt = 0x1000

// show prints an object that lies at the start of some memory.
func show(t *debuginfo.Type, data []byte) string {
	snap := &snapshot.Snapshot{Arch: x86.AMD64, Memory: snapshot.Blocks{{Address: dataAt, Data: data}}}
	r := NewInspector(snap, Options{Contents: true}).Reader(&unwind.Stack{Frames: []unwind.Frame{{}}})
	r.enter(0, debuginfo.Locals)
	return r.full(object{Type: t, address: dataAt})
}

func around(kind debuginfo.Kind, element *debuginfo.Type, count, size uint64) *debuginfo.Type {
	return &debuginfo.Type{Kind: kind, Count: count, Size: size, Element: func() *debuginfo.Type { return element }}
}

func structOf(members *[]debuginfo.Member) *debuginfo.Type {
	return &debuginfo.Type{Kind: debuginfo.Struct, Size: 8, Layout: func() *debuginfo.Layout { return &debuginfo.Layout{Members: *members} }}
}

func TestFloatsThatGoLacks(t *testing.T) {
	for _, c := range []struct {
		arch             *cpu.Arch
		name, bits, want string
	}{
		{x86.AMD64, "long double", "0000000000004000c90fdaa22168c235", "3.1415926535897932385"},
		{x86.I386, "long double", "0000ffff8000000000000000", "-inf"},
		{x86.I386, "long double", "00007fffc000000000000000", "nan"},
		{x86.AMD64, "_Float128", "3ffd5555555555555555555555555555", "0.3333333333333333333333333333333333"},
		{arm64.Arch, "long double", "c0004000000000000000000000000000", "-2.5"},
		{arm64.Arch, "long double", "00000000000000000000000000000000", "0"},
		{arm64.Arch, "_Float16", "3e00", "1.5"},
		{arm64.Arch, "__bf16", "3fc0", "1.5"},
	} {
		data, _ := hex.DecodeString(c.bits)
		slices.Reverse(data)
		if got := string(appendFloat(nil, data, c.name, c.arch)); got != c.want {
			t.Errorf("%s %s on %s is %s, want %s", c.name, c.bits, c.arch.Name, got, c.want)
		}
	}
}

func TestBitFieldsMatchShifts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		word, bits := random.Uint64(), 1+random.Uint64N(64)
		offset, signed := random.Uint64N(65-bits), random.IntN(2) == 0
		field := &debuginfo.Type{Kind: debuginfo.Integer, Size: 8, Signed: signed}
		top := word << (64 - bits - offset)
		want := top >> (64 - bits)
		if signed {
			want = uint64(int64(top) >> (64 - bits))
		}
		got := show(structOf(&[]debuginfo.Member{{Type: field, BitOffset: offset, Bits: bits}}), binary.LittleEndian.AppendUint64(nil, word))
		if got != "{"+show(field, binary.LittleEndian.AppendUint64(nil, want))+"}" {
			t.Fatalf("%d bits at %d of %#x are %s, want %#x", bits, offset, word, got, want)
		}
	}
}

func TestValuesAreBounded(t *testing.T) {
	character, number := &debuginfo.Type{Kind: debuginfo.Char, Size: 1}, &debuginfo.Type{Kind: debuginfo.Integer, Size: 1}
	var members []debuginfo.Member
	endless := structOf(&members)
	members = slices.Repeat([]debuginfo.Member{{Name: "again", Type: endless}}, 1000)
	for name, kind := range map[string]*debuginfo.Type{
		"a long string":              around(debuginfo.Array, character, 1<<40, 1<<40),
		"a long array":               around(debuginfo.Array, number, 1<<40, 1<<40),
		"a struct that holds itself": endless,
	} {
		if got := show(kind, bytes.Repeat([]byte("ab"), 1000)); len(got) > maxValueText+100 || !strings.Contains(got, "...") {
			t.Errorf("%s takes %d bytes: %.80s", name, len(got), got)
		}
	}
}

func TestAnEnvironmentThatCannotBeLocatedIsToldByItsShape(t *testing.T) {
	pointer := around(debuginfo.Pointer, &debuginfo.Type{Kind: debuginfo.Char, Size: 1}, 0, 8)
	for text, hidden := range map[string]bool{"TOKEN=secret": true, "Path=C:\\secret": true, "plain words": false, "x = 1, Y=2": false} {
		data := append(binary.LittleEndian.AppendUint64(nil, dataAt+8+6), text+"\x00"...)
		if got := show(pointer, data); strings.HasSuffix(got, string(inEnvironment)) != hidden {
			t.Errorf("a pointer into %q is %s", text, got)
		}
	}
}

func TestShortName(t *testing.T) {
	for name, want := range map[string]string{
		"parse": "parse", "ns::f(int, void (*)(int)) const": "ns::f", "f(int)::{lambda(char)#1}::operator()(char) const": "f(int)::{lambda(char)#1}::operator()",
		"A::operator()": "A::operator()", "(anonymous namespace)::g": "(anonymous namespace)::g", "call<fn(), ()>": "call<fn(), ()>",
	} {
		if got := ShortName(name); got != want {
			t.Errorf("%s is shortened to %s, want %s", name, got, want)
		}
	}
}
