package ehabi

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/backtrail/backtrail/internal/format/rule"
)

const indexAddress, extraAddress, function = 0x8000, 0x9000, 0x1000

// tableOf returns a table whose one entry has a second word, or else refers to the extra words.
func tableOf(word uint32, extra []byte) *Table {
	if len(extra) > 0 {
		word = extraAddress - (indexAddress + 4)
	}
	index := binary.LittleEndian.AppendUint32(nil, (function-indexAddress)&(1<<31-1))
	return New(binary.LittleEndian.AppendUint32(index, word), indexAddress, func(address uint64) []byte {
		if address != extraAddress {
			return nil
		}
		return extra
	})
}

func words(all ...uint32) (data []byte) {
	for _, word := range all {
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return data
}

func describe(r rule.Rule, ok bool) string {
	if !ok {
		return "none"
	}
	text := fmt.Sprintf("r%d%+d", r.CFA.Register, r.CFA.Offset)
	if r.CFA.Expression != nil {
		text = "loaded"
	}
	if r.Signal {
		return fmt.Sprintf("%s, a signal with %d registers", text, len(r.Saved))
	}
	for _, saved := range r.Saved {
		text += fmt.Sprintf(" r%d@%d", saved.Register, saved.Offset)
	}
	return text
}

func TestEntries(t *testing.T) {
	for _, c := range []struct {
		name  string
		word  uint32
		extra []byte
		want  string
	}{
		{"a leaf", 0x80b0b0b0, nil, "r13+0"},
		{"locals and a range", 0x8003a9b0, nil, "r13+28 r4@-12 r5@-8 r14@-4"},
		{"arguments in registers", 0x80b10fb0, nil, "r13+16 r0@-16 r1@-12 r2@-8 r3@-4"},
		{"a frame pointer", 0, words(0x81019b40, 0x8480b0b0), "r11+4 r11@-8 r14@-4"},
		{"a large frame, and vpush", 0, words(0x8101b281, 0x01c981a8), "r13+1056 r4@-8 r14@-4"},
		{"a personality routine", 0, words(0x100, 0x01b10884, 0x00b0b0b0), "r13+8 r3@-8 r14@-4"},
		{"a signal's context", 0, words(0x810107b1, 0x0f8fffb0), "loaded, a signal with 15 registers"},
		{"cannot unwind", 1, nil, "none"},
		{"refuses to unwind", 0x808000b0, nil, "none"},
		{"a spare instruction", 0x80ffb0b0, nil, "none"},
		{"a reserved model", 0x83b0b0b0, nil, "none"},
		{"cut short", 0, words(0x8102a8b0, 0xb0b0b0b0), "none"},
	} {
		table := tableOf(c.word, c.extra)
		if got := describe(table.Rule(function + 8)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		if _, ok := table.Rule(function - 1); ok {
			t.Errorf("%s: it has a rule before its first function", c.name)
		}
	}
}

func FuzzEntry(f *testing.F) {
	f.Add(uint32(0x8003a9b0), []byte{})
	f.Add(uint32(0), words(0x810107b1, 0x0f8fffb0))
	f.Fuzz(func(t *testing.T, word uint32, extra []byte) {
		if r, ok := tableOf(word, extra).Rule(function); ok && (len(r.Saved) > 15 || len(r.CFA.Expression) > 64) {
			t.Errorf("the rule is %+v", r)
		}
		New(extra, indexAddress, func(uint64) []byte { return extra }).Rule(uint64(word))
	})
}
