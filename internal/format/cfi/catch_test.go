package cfi

import "testing"

// callSites has calls of 4 bytes at 0, 4, 8, 12 and 16: with no landing pad, a cleanup,
// a handler behind a cleanup, a filter, and actions that go round in a circle.
const callSites = "\xff\x9b\x30\x01\x14" +
	"\x00\x04\x00\x00" + "\x04\x04\x20\x00" + "\x08\x04\x20\x03" + "\x0c\x04\x20\x05" + "\x10\x04\x20\x07" +
	"\x01\x00" + "\x00\x7d" + "\x7f\x00" + "\x00\x7f"

func TestCatches(t *testing.T) {
	section := Section{Data: []byte(callSites), PointerSize: 8}
	for offset, want := range map[uint64][2]bool{
		3: {false, true}, 4: {false, true}, 11: {true, true}, 12: {false, true}, 16: {false, false}, 20: {false, true},
	} {
		if catches, ok := section.Catches(offset); [2]bool{catches, ok} != want {
			t.Errorf("at %d it gives %v and %v, want %v", offset, catches, ok, want)
		}
	}
}

func TestAHandlerThatIsCutShortIsNone(t *testing.T) {
	section := Section{Data: []byte("\xff\xff\x01\x04" + "\x00\x04\x20\x01" + "\x01"), PointerSize: 8}
	if catches, ok := section.Catches(0); catches || ok {
		t.Errorf("it gives %v and %v", catches, ok)
	}
}

func FuzzCatches(f *testing.F) {
	f.Add([]byte(callSites), uint64(8))
	f.Fuzz(func(t *testing.T, data []byte, offset uint64) {
		if catches, ok := (&Section{Data: data, PointerSize: 8}).Catches(offset); catches && !ok {
			t.Error("unreadable data has a handler")
		}
	})
}
