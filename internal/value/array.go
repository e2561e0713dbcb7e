package value

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// minRepeats is the shortest run of equal elements that is given as one child. It is gdb's too.
const minRepeats = 10

func (v Value) openArray() Node {
	first := v.Part(0, v.Element())
	count, ok := v.frame.lengthOf(v.Type)
	switch {
	case !ok && v.Bound != nil:
		return leaf(OptimizedOut)
	case !ok:
		return leaf(elided)
	case first.Kind == debuginfo.Char && v.frame.Radix == 0 && (!isByte(first.Type) || first.readsAsText(count)):
		return leaf(first.quote(count, untilNUL))
	}
	return first.elements(count)
}

// lengthOf returns the number of an array's elements.
func (f *Frame) lengthOf(t *debuginfo.Type) (uint64, bool) {
	if t.Bound == nil {
		return t.Count, t.Count > 0
	}
	bound := t.Bound(f.Offset())
	count, absent := f.Variable(&debuginfo.Variable{Type: &debuginfo.Type{Size: bound.Size}, Location: bound.Location}).Uint()
	if bound.Last {
		count = f.arch.Wrap(count + 1)
	}
	return count, absent == Present && bound.Size > 0
}

// SizeOf returns the size of a type, also of an array of variable length, or zero if it is unknown.
func (f *Frame) SizeOf(t *debuginfo.Type) uint64 {
	scale := uint64(1)
	for depth := 0; t.Kind == debuginfo.Array && t.Size == 0 && depth < maxDepth; depth++ {
		count, ok := f.lengthOf(t)
		if !ok {
			return 0
		}
		scale, t = scale*count, t.Element()
	}
	if t.Size == 0 {
		if size := f.stringSize(t); size > 0 {
			return scale * size
		}
	}
	return scale * t.Complete().Size
}

// sequence returns the text or the list that starts with this value, for a count that was read from the process.
func (v Value) sequence(count uint64) Node {
	switch {
	case !v.plausiblyStarts(count):
		return leaf(Invalid)
	case v.Kind == debuginfo.Char:
		return v.text(count)
	}
	return v.elements(count)
}

// text returns the string of some characters from this one on.
func (v Value) text(count uint64) Node {
	return Node{Summary: v.quote(count, throughNUL), Length: count, Index: func(i uint64) Value { return v.Part(i*v.Size, v.Type) }}
}

// largestSequence is more bytes, or elements, than any container has.
const largestSequence = 1 << 40

// plausiblyStarts reports whether a sequence from this value on starts and ends in the process's memory.
func (v Value) plausiblyStarts(count uint64) bool {
	f, size := v.frame, v.frame.SizeOf(v.Type)
	if count == 0 || size == 0 || !v.inMemory() {
		return true
	}
	return count < largestSequence/size && f.mapped(v.address) && f.mapped(v.address+count*size-1)
}

// mapped reports whether an address may be the process's. Without a map, memory that a dump left out cannot be told from none.
func (p *Process) mapped(address uint64) bool {
	return len(p.snap.Regions) == 0 || p.snap.RegionAt(address) != nil || len(p.snap.View(address)) > 0
}

// elements returns the list of this value and those that follow it.
func (v Value) elements(count uint64) Node {
	stride := v.frame.SizeOf(v.Type)
	if stride == 0 && count > 0 {
		return leaf(elided)
	}
	if v.Kind == debuginfo.Char && isByte(v.Type) {
		v.Type = &debuginfo.Type{Kind: debuginfo.Integer, Name: v.Name, Size: 1, Signed: v.Signed}
	}
	return list(count, stride, func(i uint64) Value { return v.Part(i*stride, v.Type) })
}

// list returns a List whose elements can be reached by number. If they lie stride bytes apart, equal ones are folded.
func list(count, stride uint64, index func(i uint64) Value) Node {
	return Node{Shape: List, Length: count, Index: index, children: func(yield func(Child) bool) {
		for i := uint64(0); i < count; i++ {
			child := Child{Value: index(i)}
			if run := child.repeats(stride, count-i); run >= minRepeats {
				child.Repeats, i = run, i+run-1
			}
			if !yield(child) {
				return
			}
		}
	}}
}

// repeats counts the elements from this one on that equal it, within a bounded stretch of memory.
func (v Value) repeats(stride, count uint64) uint64 {
	const maxStretch = 64 << 10
	if !v.inMemory() || count < minRepeats || stride == 0 || stride > maxStretch {
		return 1
	}
	data := snapshot.Read(v.frame.snap, v.address, int(min(count, maxStretch/stride)*stride))
	run := uint64(1)
	for (run+1)*stride <= uint64(len(data)) && bytes.Equal(data[:stride], data[run*stride:][:stride]) {
		run++
	}
	return run
}
