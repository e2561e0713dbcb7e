package trace_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/backtrail/backtrail/internal/testbed"
)

// decoded is a protobuf message with no schema: the values of each field, by its number.
type decoded struct {
	t       *testing.T
	numbers map[protowire.Number]uint64
	bytes   map[protowire.Number][][]byte
}

func decode(t *testing.T, data []byte) decoded {
	m := decoded{t, map[protowire.Number]uint64{}, map[protowire.Number][][]byte{}}
	for len(data) > 0 {
		field, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			t.Fatal(protowire.ParseError(size))
		}
		if value := data[protowire.SizeTag(field):size]; kind == protowire.VarintType {
			m.numbers[field], _ = protowire.ConsumeVarint(value)
		} else {
			value, _ = protowire.ConsumeBytes(value)
			m.bytes[field] = append(m.bytes[field], value)
		}
		data = data[size:]
	}
	return m
}

func (m decoded) at(field protowire.Number) decoded { return decode(m.t, m.text(field)) }

func (m decoded) text(field protowire.Number) []byte { return slices.Concat(m.bytes[field]...) }

func (m decoded) each(field protowire.Number) (all []decoded) {
	for _, data := range m.bytes[field] {
		all = append(all, decode(m.t, data))
	}
	return all
}

type slice struct {
	Process, Thread, Depth int
	Start, Duration        int64
	Name, Annotations      string
}

// perfettoSlices reads a trace by the rules of https://perfetto.dev/docs/reference/trace-packet-proto.
func perfettoSlices(t *testing.T, path string) (all []slice) {
	type sequence struct {
		track              uint64
		time               int64
		names, annotations map[uint64]string
		open               []int
	}
	sequences, threads := map[uint64]*sequence{}, map[uint64]decoded{}
	for _, packet := range decode(t, testbed.Read(t, path)).each(1) {
		if packet.numbers[13]&1 != 0 {
			defaults, clocks := packet.at(59), packet.at(6).each(1)
			if clocks[1].numbers[1] != defaults.numbers[58] || clocks[1].numbers[3] != 1 {
				t.Fatal("the sequence's clock is not incremental")
			}
			sequences[packet.numbers[10]] = &sequence{track: defaults.at(11).numbers[11], names: map[uint64]string{}, annotations: map[uint64]string{}}
		}
		s, event := sequences[packet.numbers[10]], packet.at(11)
		for _, track := range packet.each(60) {
			threads[track.numbers[1]] = track.at(4)
		}
		for field, names := range map[protowire.Number]map[uint64]string{2: s.names, 3: s.annotations} {
			for _, name := range packet.at(12).each(field) {
				names[name.numbers[1]] = string(name.text(2))
			}
		}
		if s.time += int64(packet.numbers[8]); event.numbers[9] == 1 {
			ids := threads[s.track].numbers
			all = append(all, slice{Process: int(ids[1]), Thread: int(ids[2]), Depth: len(s.open), Start: s.time, Name: s.names[event.numbers[10]]})
			s.open = append(s.open, len(all)-1)
		}
		for _, annotation := range event.each(4) {
			all[s.open[len(s.open)-1]].Annotations += fmt.Sprintf("%s=%s ", s.annotations[annotation.numbers[1]], annotation.text(6))
		}
		if last := len(s.open) - 1; event.numbers[9] == 2 {
			all[s.open[last]].Duration, s.open = s.time-all[s.open[last]].Start, s.open[:last]
		}
	}
	return all
}

func TestPerfetto(t *testing.T) {
	t.Parallel()
	r := recorded.record(t, recorded.build(t, "family.c"), "threads", "1", "300")
	var want []slice
	for _, c := range r.calls(t) {
		want = append(want, slice{c.Process, c.Thread, c.Depth, c.Start, c.Duration, c.Function, ""})
	}
	path := r.export(t, "perfetto")
	if diff := cmp.Diff(want, perfettoSlices(t, path)); diff != "" || len(want) < 1000 {
		t.Errorf("%d calls (-replay +export):\n%s", len(want), diff)
	}
	if size := len(testbed.Read(t, path)); size > 30*len(want) {
		t.Errorf("%d calls take %d bytes", len(want), size)
	}
}
