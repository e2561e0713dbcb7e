package diagnose

import (
	"bytes"
	"slices"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
)

// fill is what an overflow wrote, where that has a pattern.
type fill struct {
	first           byte
	repeats, isText bool
	// isCertain means that the pattern holds through the first word of the damage.
	isCertain bool
}

func (f fill) matches(b byte) bool {
	if f.repeats {
		return b == f.first
	}
	return f.isText && (value.IsText([]byte{b}) || b == '\n' || b == '\r' || b == '\t')
}

func (f fill) covers(data []byte) bool {
	return len(data) > 0 && !slices.ContainsFunc(data, func(b byte) bool { return !f.matches(b) })
}

// fillAround goes by the bytes that lead up to the damage, and the first one of it.
func (s smash) fillAround(damage *unwind.Damage) fill {
	const sampled = 4
	data := snapshot.Read(s.snapshot, damage.Start-sampled, sampled+s.snapshot.Arch.PointerSize)
	if len(data) <= sampled {
		return fill{}
	}
	f := fill{first: data[0], isText: true}
	f.isText = f.covers(data[:sampled])
	// A string's NUL may have landed anywhere in the last word.
	written := bytes.TrimRight(data, "\x00")
	f.repeats = bytes.Count(data, data[:1]) == len(data) || !f.covers(written) && bytes.Count(data[:sampled], data[:1]) == sampled
	f.isCertain = f.covers(data)
	return f
}

// extend moves the end of the damage up for as long as the fill goes on.
func (s smash) extend(damage *unwind.Damage, f fill) {
	const mostRead = 8 << 20
	data := snapshot.Read(s.snapshot, damage.Start, int(min(damage.Limit-damage.Start, mostRead)))
	run := slices.IndexFunc(data, func(b byte) bool { return !f.matches(b) })
	switch {
	case run < 0:
		run = len(data)
	case f.isText && data[run] == 0:
		run++
	}
	if end := damage.Start + uint64(run); end > damage.End || f.isText && run > 0 && damage.End-damage.Start <= uint64(s.snapshot.Arch.PointerSize) {
		damage.End = end
	}
}

// mayEndIn reports whether a buffer's end can be part of a fill. The program may have changed a few bytes since.
func (s smash) mayEndIn(buffer anatomy.Slot, f fill) bool {
	size := min(buffer.Size, 8)
	tail := slices.Clone(snapshot.Read(s.snapshot, buffer.End()-size, int(size)))
	// Four random bytes pass for text too often to rule anything out.
	return !f.isCertain || 2*len(slices.DeleteFunc(tail, f.matches)) <= int(size)
}

// overflowed picks the buffer that the write began in: the only one, or the
// lowest of a run that are filled to their ends.
func (s smash) overflowed(buffers []anatomy.Slot, f fill) (anatomy.Slot, bool) {
	if len(buffers) == 1 {
		return buffers[0], s.mayEndIn(buffers[0], f)
	}
	full := 0
	for ; full < len(buffers); full++ {
		tail := min(buffers[full].Size, 8)
		if !f.covers(snapshot.Read(s.snapshot, buffers[full].End()-tail, int(tail))) {
			break
		}
	}
	// Zeros are what an untouched buffer holds too.
	if full == 0 || full > 1 && f.repeats && f.first == 0 {
		return anatomy.Slot{}, false
	}
	return buffers[full-1], true
}
