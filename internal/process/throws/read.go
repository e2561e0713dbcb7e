//go:build linux

package throws

import (
	"cmp"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// stubPages yields the address of each page that holds a stub.
func stubPages(regions []snapshot.Region, read func(address uint64, size int) []byte) iter.Seq[uint64] {
	// Neighbours merge into one region. One that is larger than this is a JIT compiler's.
	const largest = 1 << 20
	return func(yield func(uint64) bool) {
		for _, region := range regions {
			if !region.Executable || region.Writable || region.Path != "" || region.End-region.Start > largest {
				continue
			}
			for page := region.Start; page < region.End; page += pageSize {
				if string(read(page, len(mark))) == mark && !yield(page) {
					return
				}
			}
		}
	}
}

func wordIn(arch *cpu.Arch, structure []byte, f field) uint64 {
	c := cursor.At(structure, arch.Order, uint64(int(f)*arch.PointerSize))
	return c.Uint(arch.PointerSize)
}

// Read returns the records of a process, the newest first. Their stacks are read from its memory when they are needed.
func Read(s *snapshot.Snapshot) (throws []*snapshot.Throw) {
	read := func(address uint64, size int) []byte { return snapshot.Read(s.Memory, address, size) }
	for page := range stubPages(s.Regions, read) {
		ring, _ := s.Pointer(page + uint64(len(mark)))
		header := read(ring, keysOffset+slotCount*s.Arch.PointerSize)
		for i := range field(slotCount) {
			key := wordIn(s.Arch, header[min(keysOffset, len(header)):], i)
			if key == 0 {
				continue
			}
			t, madeUnder := readSlot(s, ring+slotsOffset+uint64(i)*slotSize)
			if t == nil || key != madeUnder {
				continue
			}
			sp := t.Registers.Value(s.Arch.SP)
			t.OnMainStack = sp >= wordIn(s.Arch, header, mainLow) && sp < wordIn(s.Arch, header, mainHigh)
			// A 32-bit count wraps, so only its distance from the last is of use.
			t.Age = s.Arch.Wrap(wordIn(s.Arch, header, lastSerial) - t.Age)
			throws = append(throws, t)
		}
		break
	}
	slices.SortFunc(throws, func(a, b *snapshot.Throw) int { return cmp.Compare(a.Age, b.Age) })
	return throws
}

// readSlot returns a record, with its serial number as its age, and the key that it was made under. It returns nil unless that is whole.
func readSlot(s *snapshot.Snapshot, slot uint64) (t *snapshot.Throw, key uint64) {
	arch, data := s.Arch, snapshot.Read(s.Memory, slot, stackOffset)
	word := func(f field) uint64 { return wordIn(arch, data, f) }
	saved, savedSize := word(savedAt), uint64(len(arch.Tracing.Hooks.Saved)*arch.PointerSize)
	if copied := word(copyEnd) - saved; len(data) < stackOffset || word(writers) != 0 || copied < savedSize || copied > mostStack {
		return nil, 0
	}
	copyAt := slot + stackOffset + saved%cpu.CopyUnit
	t = &snapshot.Throw{
		Age: word(serial), Object: word(object), Vtable: word(vtable),
		Stack: stackCopy{s.Memory, saved + savedSize, word(copyEnd), copyAt + savedSize},
	}
	pushed := snapshot.Read(s.Memory, copyAt, int(savedSize))
	for i, register := range arch.Tracing.Hooks.Saved {
		t.Registers.Put(register, wordIn(arch, pushed, field(i)))
	}
	function := arch.PlaceOf(word(hooked))
	t.Registers.Put(arch.PC, function.Address)
	t.Registers.Put(arch.SP, saved+savedSize)
	if function.Mode == cpu.Compact {
		t.Registers.Put(arch.Flags, arch.ModeFlag)
	}
	if !t.IsPanic() {
		return t, t.Object
	}
	t.Payload = string(data[payloadOffset+t.Object%cpu.CopyUnit:][:min(word(payloadEnd)-t.Object, mostPayload)])
	t.Message = messageOf(data[textOffset+word(textStart)%cpu.CopyUnit:], word(textLength))
	return t, arch.Wrap(t.Object + saved)
}

// messageOf returns the text that was copied of a payload, or nothing if that is no text.
func messageOf(copied []byte, length uint64) string {
	text, rest := copied[:min(length, mostText)], ""
	if length > mostText {
		// The cut may have split the last character.
		for len(text) > mostText-utf8.UTFMax && !utf8.Valid(text) {
			text = text[:len(text)-1]
		}
		rest = "..."
	}
	if !utf8.Valid(text) || slices.Contains(text, 0) {
		return ""
	}
	return string(text) + rest
}

// stackCopy shows the copy of a stack at the addresses that it came from.
type stackCopy struct {
	memory           snapshot.Memory
	start, end, copy uint64
}

// View implements snapshot.Memory.
func (c stackCopy) View(address uint64) []byte {
	if address < c.start || address >= c.end {
		return nil
	}
	data := c.memory.View(c.copy + address - c.start)
	return data[:min(uint64(len(data)), c.end-address)]
}
