package cpu

import "bytes"

// trampoline is the code that a signal handler returns to. It is known by its
// bytes, since musl's has no unwind table, and others' leave out the flags.
type trampoline struct {
	arch *Arch
	code string
	// context is the offset of the struct sigcontext from the stack pointer.
	context int64
}

var trampolines = []trampoline{
	{AMD64, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 40},
	{AMD64, "\xb8\x0f\x00\x00\x00\x0f\x05", 40},
	{I386, "\x58\xb8\x77\x00\x00\x00\xcd\x80", 4},
	{I386, "\xb8\xad\x00\x00\x00\xcd\x80", 160},
	{ARM, "\x77\x70\xa0\xe3\x00\x00\x00\xef", 20},
	{ARM, "\x77\x70\xa0\xe3\x77\x00\x90\xef", 20},
	{ARM, "\x77\x27\x00\xdf", 20},
	{ARM, "\x4f\xf0\x77\x07\x00\xdf", 20},
	{ARM, "\xad\x70\xa0\xe3\x00\x00\x00\xef", 148},
	{ARM, "\xad\x70\xa0\xe3\xad\x00\x90\xef", 148},
	{ARM, "\xad\x27\x00\xdf", 148},
	{ARM, "\x4f\xf0\xad\x07\x00\xdf", 148},
	{ARM64, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 304},
}

// MaxTrampolineSize is the most bytes that SignalReturn looks at.
const MaxTrampolineSize = 9

// SignalReturn reports whether code starts with a Linux signal trampoline that is longer
// than the bytes of it that have run, and how far above the stack pointer the struct sigcontext then is.
func (a *Arch) SignalReturn(code []byte, run uint64) (context int64, ok bool) {
	const popEAX = 0x58
	for _, t := range trampolines {
		if t.arch != a || run >= uint64(len(t.code)) || !bytes.HasPrefix(code, []byte(t.code)) {
			continue
		}
		if a == I386 && run > 0 && code[0] == popEAX {
			return t.context - 4, true
		}
		return t.context, true
	}
	return 0, false
}
