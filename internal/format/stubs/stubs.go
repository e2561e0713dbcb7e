// Package stubs reads and writes the header of the code that `trace record` adds to a process, by which an unwinder
// knows it. The format is our own: see docs/internals/patching.md, and struct btt_stubs in runtime/src/trace/patch.
package stubs

import "github.com/backtrail/backtrail/internal/format/cursor"

const (
	mark = "\x89backtrail-stub\n"
	// HooksOffset is the size of the header. The addresses of the hooks follow it, which the process fills in.
	HooksOffset = 40
)

// Header gives the offsets of .eh_frame_hdr and .eh_frame, which ends the image, and the size of the whole.
type Header struct{ Index, Frames, Size uint64 }

// Put writes the header at the start of an image.
func (h Header) Put(image []byte, order cursor.Order) {
	data := image[:copy(image, mark)]
	for _, field := range [...]uint64{h.Index, h.Frames, h.Size} {
		data = order.AppendUint(data, field, 8)
	}
}

// Parse reads the header, if some memory starts with one.
func Parse(data []byte, order cursor.Order) (Header, bool) {
	c := cursor.New(data, order)
	isMarked := string(c.Bytes(uint64(len(mark)))) == mark
	h := Header{Index: c.U64(), Frames: c.U64(), Size: c.U64()}
	return h, isMarked && c.Err() == nil && h.Frames < h.Size
}
