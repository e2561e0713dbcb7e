package patch

import (
	"bytes"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cfi"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/testbed"
)

func load(t testing.TB, contents []byte) (*module.Image, error) {
	t.Helper()
	finder, err := locate.NewFinder(t.Context(), locate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { finder.Close() })
	return finder.FromBytes("program", contents)
}

// check reads the patched functions again with the CPU's full decoder. No door may overlap another, or an instruction
// that stays and can run; and whatever such an instruction leads to must have stayed too, or have a door.
func check(t *testing.T, image *module.Image, plan *Plan) {
	t.Helper()
	covered, doors, moved := map[uint64]bool{}, map[uint64]bool{}, map[uint64]bool{}
	for _, s := range unpacked(plan) {
		for _, m := range s.moves {
			moved[m.Address] = true
		}
		for _, d := range s.doors {
			doors[d.Address] = d.move == nowhere || s.moves[d.move].Address == d.Address
			if d.move == nowhere && d.island-d.Address+126 > 255 {
				t.Fatalf("the door at %#x cannot reach its island at %#x", d.Address, d.island)
			}
			for at := d.Address; at < d.End(); at++ {
				if covered[at] {
					t.Fatalf("two doors cover %#x", at)
				}
				covered[at] = true
			}
		}
	}
	for _, s := range unpacked(plan) {
		own, _ := image.Symbols().At(s.Address)
		seen := map[uint64]bool{}
		var visit func(at uint64, fromStub bool)
		visit = func(at uint64, fromStub bool) {
			if at-s.Address >= own.Size || own.Address != s.Address {
				return
			}
			in := image.Arch.Tracing.Patching.Outline(image.Bytes(at), at)
			if full, _ := image.Arch.Decode(image.Bytes(at), cpu.Place{Address: at}); full.Size != int(in.Size) || full.Direct && full.Target.Address != in.Target {
				t.Fatalf("the instruction at %#x is outlined as %+v, and decoded as %+v", at, in, full)
			}
			if moved[at] && !fromStub && !doors[at] {
				t.Fatalf("%#x has moved, and has no door", at)
			}
			for b := at; b < in.End() && !moved[at]; b++ {
				if covered[b] {
					t.Fatalf("a door covers the instruction at %#x, which can run", at)
				}
			}
			if seen[at] {
				return
			}
			if seen[at] = true; in.Direct && in.Flow == cpu.Jumps {
				visit(in.Target, moved[at])
			}
			if in.Continues() {
				visit(in.End(), moved[at] && in.Flow != cpu.Calls)
			}
		}
		visit(s.Address, false)
	}
	checkRules(t, image, plan)
}

type wholeStub struct {
	stub
	contents
}

func unpacked(plan *Plan) []wholeStub {
	stubs := make([]wholeStub, len(plan.stubs))
	for i := range stubs {
		stubs[i].stub = plan.stubs[i]
		plan.unpack(&plan.stubs[i], &stubs[i].contents)
	}
	return stubs
}

const bias = 0x5555_0000_0000

func baseOf(plan *Plan) uint64 {
	low, _ := plan.Range(bias)
	return low&^0xffff + 0x10000
}

func link(plan *Plan) []byte {
	memory := make([]byte, plan.Size()+uint64(plan.Doors())*DoorSize)
	plan.Link(memory, bias, baseOf(plan))
	return memory
}

// checkRules links a plan, and looks up each moved instruction's rule in the stubs' own table.
func checkRules(t *testing.T, image *module.Image, plan *Plan) {
	t.Helper()
	memory, base := link(plan), baseOf(plan)
	start := uint64(plan.layout.start.frames)
	table := cfi.New(cfi.Section{Data: memory[start:plan.Size()], Address: base + start, PointerSize: 8, EH: true})
	for _, s := range unpacked(plan) {
		for _, m := range s.moves {
			r, _ := table.Rule(base + uint64(s.offset.code+m.start))
			pc, _ := r.Find(image.Arch.PC)
			isEmpty := m.Flow == cpu.Next && len(m.probes) == 0 && m.Size == 4 && image.Arch.Order.Uint(m.code)&0x1f00001f == 0x1000001f
			if !isEmpty && (!r.Signal || r.CFA.Offset != skew || image.Arch.Order.Uint(pc.Expression[1:]) != m.Address+bias) {
				t.Fatalf("the rule of the instruction from %#x is %+v", m.Address, r)
			}
		}
	}
}

func TestNearlyAllOfPythonIsPatched(t *testing.T) {
	testbed.Need(t, testbed.Python)
	image, err := load(t, testbed.Read(t, testbed.Python))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := New(image, Options{})
	if err != nil {
		t.Fatal(err)
	}
	all := plan.Summary.Patched
	for _, functions := range plan.Summary.LeftAlone {
		all += len(functions)
	}
	if s := plan.Summary; all < 10_000 || s.Patched*100 < all*99 || (s.Patched-s.Inexact)*100 < all*97 {
		t.Errorf("of %d functions %d are patched, and %d of those are inexact", all, s.Patched, s.Inexact)
	}
	check(t, image, plan)

	stored := FromBytes(image, plan.Bytes())
	if !bytes.Equal(link(stored), link(plan)) || !cmp.Equal(stored.Summary, plan.Summary) {
		t.Error("the plan is not the same once it has been stored")
	}

	// The functions that borrow an island are chosen, and their lenders are not.
	chosen := map[uint64]bool{}
	for _, s := range plan.stubs {
		chosen[s.Address] = s.lender != 0
	}
	data := bytes.Repeat([]byte("own"), 3)
	subset, err := stored.Subset(func(f Function) bool { return chosen[f.Address] }, func(Function) []byte { return data })
	if err != nil || subset.Summary.Patched == 0 || subset.Summary.Patched == len(subset.stubs) {
		t.Fatalf("%v: the subset is %+v", err, subset)
	}
	check(t, image, subset)
	if n := bytes.Count(link(subset), data); n != subset.Summary.Patched {
		t.Errorf("%d of %d functions have their data", n, subset.Summary.Patched)
	}
	for _, s := range unpacked(subset) {
		if slices.ContainsFunc(s.moves, func(m move) bool { return len(m.probes) > 0 }) != chosen[s.Address] {
			t.Errorf("the probes of %s are wrong", s.Names[0])
		}
	}
}

// FuzzPlan writes over a part of a real program's code.
func FuzzPlan(f *testing.F) {
	var programs [][]byte
	for i, tc := range []testbed.Toolchain{testbed.GCC, testbed.AArch64} {
		programs = append(programs, testbed.Read(f, tc.Build(f, testbed.Root("test", "patch", "testdata", "shapes.c"), "-Os")))
		f.Add(uint8(i), uint16(0), []byte{})
		f.Add(uint8(i), uint16(900), []byte("\x74\x01\xc3\xc3\x75\xfb\xe8\x00\x00\x00\x00\x5b\xc3\xff\xe0"))
	}
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, code []byte) {
		contents := slices.Clone(programs[int(which)%len(programs)])
		image, err := load(t, contents)
		if err != nil {
			t.Fatal(err)
		}
		text := image.SectionNamed(".text")
		copy(image.Bytes(text.Address)[uint64(offset)%text.Size:text.Size], code)
		plan, err := New(image, Options{})
		if err != nil {
			t.Fatal(err)
		}
		check(t, image, plan)
	})
}
