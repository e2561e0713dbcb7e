package value

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

const dataAt = 0x1000

// bigEndian is a CPU that differs from x86-64 in nothing else.
var bigEndian = func() *cpu.Arch {
	arch := *x86.AMD64
	arch.Name, arch.Order = "big-endian", cursor.Big
	return &arch
}()

var bothOrders = []*cpu.Arch{x86.AMD64, bigEndian}

// frameOver returns the only frame of a process that has some data at dataAt.
func frameOver(arch *cpu.Arch, data []byte) *Frame {
	snap := &snapshot.Snapshot{
		Arch: arch, Memory: snapshot.Blocks{{Address: dataAt, Data: data}},
		Regions: []snapshot.Region{{Start: dataAt, End: dataAt + uint64(len(data)), Path: "[heap]"}},
	}
	stack := &unwind.Stack{Thread: &snapshot.Thread{}, Frames: []unwind.Frame{{State: &unwind.State{}}}}
	return NewProcess(snap).Stack(stack).Frame(0, debuginfo.Locals)
}

func valueOver(arch *cpu.Arch, t *debuginfo.Type, data []byte) Value {
	return frameOver(arch, data).InMemory(dataAt, t)
}

func numbers(arch *cpu.Arch, size int, values ...int64) (data []byte) {
	for _, n := range values {
		data = arch.Order.AppendInt(data, n, size, true)
	}
	return data
}

func integer(size uint64) *debuginfo.Type {
	return &debuginfo.Type{Kind: debuginfo.Integer, Size: size, Signed: true}
}

var character = &debuginfo.Type{Kind: debuginfo.Char, Size: 1}

func pointerTo(target *debuginfo.Type) *debuginfo.Type {
	return &debuginfo.Type{Kind: debuginfo.Pointer, Size: 8, Element: func() *debuginfo.Type { return target }}
}

func arrayOf(element *debuginfo.Type, count uint64) *debuginfo.Type {
	return &debuginfo.Type{Kind: debuginfo.Array, Count: count, Size: count * element.Size, Element: func() *debuginfo.Type { return element }}
}

func structOf(tag string, size uint64, members ...debuginfo.Member) *debuginfo.Type {
	layout := &debuginfo.Layout{Members: members}
	return &debuginfo.Type{Kind: debuginfo.Struct, Name: tag, Tag: tag, Size: size, Layout: func() *debuginfo.Layout { return layout }}
}

func field(name string, t *debuginfo.Type, offset uint64) debuginfo.Member {
	return debuginfo.Member{Name: name, Type: t, Offset: offset}
}

func TestScalarsAndArraysInEitherByteOrder(t *testing.T) {
	flags := &debuginfo.Type{Kind: debuginfo.Enum, Size: 4, Layout: func() *debuginfo.Layout {
		return &debuginfo.Layout{Enumerators: []debuginfo.Enumerator{{Name: "READ", Value: 1}, {Name: "APPEND", Value: 0x100}}}
	}}
	wide := &debuginfo.Type{Kind: debuginfo.Char, Size: 2}
	for _, arch := range bothOrders {
		for _, c := range []struct {
			kind *debuginfo.Type
			data []byte
			want string
		}{
			{integer(2), numbers(arch, 2, -300), "-300"},
			{integer(16), numbers(arch, 16, -300), "-300"},
			{&debuginfo.Type{Kind: debuginfo.Float, Size: 4}, numbers(arch, 4, 0x3fc00000), "1.5"},
			{&debuginfo.Type{Kind: debuginfo.Float, Size: 2}, numbers(arch, 2, 0x3e00), "1.5"},
			{flags, numbers(arch, 4, 0x101), "(READ | APPEND)"},
			{arrayOf(wide, 4), numbers(arch, 2, 'a', '€', 0, 'b'), `"a€"`},
			{pointerTo(character), append(numbers(arch, 8, dataAt+8), "hi\n\x00"...), `0x1008 "hi\n"`},
			{arrayOf(integer(2), 12), append(numbers(arch, 2, 1), make([]byte, 22)...), "{1, 0 <repeats 11 times>}"},
			{arrayOf(integer(2), 4), numbers(arch, 2, 1), "{1, <unreadable>, ...}"},
		} {
			if got := valueOver(arch, c.kind, c.data).Text(); got != c.want {
				t.Errorf("on %s, % x is %s, want %s", arch.Name, c.data, got, c.want)
			}
		}
	}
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
		if got := valueOver(c.arch, &debuginfo.Type{Kind: debuginfo.Float, Tag: c.name, Size: uint64(len(data))}, data).Brief(); got != c.want {
			t.Errorf("%s %s on %s is %s, want %s", c.name, c.bits, c.arch.Name, got, c.want)
		}
	}
}

func TestBitFieldsMatchShifts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 1000 {
		arch, word, bits := bothOrders[round%2], random.Uint64(), 1+random.Uint64N(64)
		offset, signed := random.Uint64N(65-bits), random.IntN(2) == 0
		top := word << (64 - bits - offset)
		if arch == bigEndian {
			top = word << offset
		}
		want := top >> (64 - bits)
		if signed {
			want = uint64(int64(top) >> (64 - bits))
		}
		member := debuginfo.Member{Type: &debuginfo.Type{Kind: debuginfo.Integer, Size: 8, Signed: signed}, BitOffset: offset, Bits: bits}
		if got, _ := valueOver(arch, structOf("", 8), numbers(arch, 8, int64(word))).Member(member).Uint(); got != want {
			t.Fatalf("on %s, %d bits at %d of %#x are %#x, want %#x", arch.Name, bits, offset, word, got, want)
		}
	}
}

func TestATreeCanBeWalkedBeyondItsText(t *testing.T) {
	link := structOf("link", 16, field("n", integer(8), 0), field("next", nil, 8))
	link.Layout().Members[1].Type = pointerTo(link)
	v := valueOver(arm64.Arch, link, numbers(arm64.Arch, 8, 1, 0x34<<56|dataAt+16, 2, dataAt))
	if got := v.Text(); got != "{n = 1, next = 0x3400000000001010}" {
		t.Errorf("its text is %s", got)
	}
	for lap := range uint64(20) {
		fields := slices.Collect(v.Open().Children())
		n, _ := fields[0].Uint()
		if address, _ := fields[0].Address(); n != 1+lap%2 || address != dataAt+16*(lap%2) {
			t.Fatalf("after %d links, n is %d at %#x", lap, n, address)
		}
		v = slices.Collect(fields[1].Open().Children())[0].Value
	}
}

func TestValuesAreBounded(t *testing.T) {
	endless := structOf("std::vector<int, A>", 8, make([]debuginfo.Member, 1000)...)
	for i := range endless.Layout().Members {
		endless.Layout().Members[i] = field("again", endless, 0)
	}
	for name, kind := range map[string]*debuginfo.Type{
		"a long string": arrayOf(character, 1<<40), "a long array": arrayOf(integer(1), 1<<40), "a struct that holds itself": endless,
	} {
		if got := valueOver(x86.AMD64, kind, bytes.Repeat([]byte("ab"), 1000)).Text(); len(got) > maxText+100 || !strings.Contains(got, "...") {
			t.Errorf("%s takes %d bytes: %.80s", name, len(got), got)
		}
	}
}

func TestAnEnvironmentThatCannotBeLocatedIsToldByItsShape(t *testing.T) {
	for text, hidden := range map[string]bool{"TOKEN=secret": true, "Path=C:\\secret": true, "plain words": false, "x = 1, Y=2": false} {
		data := append(numbers(x86.AMD64, 8, dataAt+8+6), text+"\x00"...)
		if got := valueOver(x86.AMD64, pointerTo(character), data).Text(); strings.HasSuffix(got, string(InEnvironment)) != hidden {
			t.Errorf("a pointer into %q is %s", text, got)
		}
	}
}

func TestAReportGetsThePartsOfTheText(t *testing.T) {
	base := debuginfo.Member{Base: true, Type: structOf("Base", 2, field("id", integer(2), 0))}
	v := valueOver(x86.AMD64, structOf("Row", 24, base, field("cells", arrayOf(integer(2), 11), 2)), slices.Concat([]byte{7}, make([]byte, 21), []byte{1, 0}))
	want := report.Value{Name: "row", Type: "Row", Value: "{...}"}
	if diff := cmp.Diff(want, v.Show("row", false)); diff != "" {
		t.Error(diff)
	}
	want.Value, want.Brief = "{<Base> = {id = 7}, cells = {0 <repeats 10 times>, 1}}", "{...}"
	want.Children = []report.Value{
		{Name: "<Base>", Value: "{id = 7}", Children: []report.Value{{Name: "id", Value: "7"}}},
		{Name: "cells", Value: "{0 <repeats 10 times>, 1}", Children: []report.Value{{Name: "[0]", Value: "0 <repeats 10 times>"}, {Name: "[10]", Value: "1"}}},
	}
	if diff := cmp.Diff(want, v.Show("row", true)); diff != "" {
		t.Error(diff)
	}
}
