package explain

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

const (
	maxAbortMessage = 1024

	heapSummary   = "it misused or corrupted the heap, and the allocator noticed"
	canarySummary = "it overran a buffer on the stack, and the stack protector noticed"
)

var canaryChecks = []string{"__stack_chk_fail", "__stack_chk_fail_local"}

func (c *crash) abort() Cause {
	message := ""
	if !c.isPlainAbort() {
		message = c.abortMessage()
	}
	switch {
	case isHeapComplaint(message) || c.isInside("malloc_printerr", "__malloc_assert"):
		return Cause{Kind: HeapCorruption, Summary: withDetail(heapSummary, message)}
	case strings.Contains(message, "stack smashing detected") || c.isInside(canaryChecks...):
		return Cause{Kind: StackSmash, Summary: canarySummary}
	case strings.Contains(message, "Assertion `"):
		_, condition, _ := strings.Cut(message, "Assertion `")
		return Cause{Kind: Assertion, Summary: withDetail("it failed an assertion", strings.TrimSuffix(condition, "' failed."))}
	case c.isInside("__assert_fail", "__assert", "__assert_perror_fail", "__assert_func", "__assert2", "std::__glibcxx_assert_fail"):
		return Cause{Kind: Assertion, Summary: withDetail("it failed an assertion", cmp.Or(message, c.assertedText()))}
	case message != "":
		return Cause{Kind: Abort, Summary: withDetail("it was stopped by the C library", message)}
	}
	if cause, ok := c.termination(); ok {
		return cause
	}
	switch {
	case c.isInside("runtime.panicmem"):
		// The fault itself is lost if the goroutine has since moved to another thread or stack.
		return Cause{Kind: NullDereference, Summary: "it went through a nil pointer, and panicked"}
	case c.isInside("rust_panic", "__rustc::rust_panic", "core::panicking::panic_fmt", "core::panicking::panic_nounwind_fmt", "runtime.fatalpanic"):
		return Cause{Kind: Abort, Summary: "it panicked, and aborted"}
	case c.isInside("__sanitizer::Die", "__sanitizer::Abort"):
		return Cause{Kind: Abort, Summary: "it was stopped by a sanitizer"}
	}
	switch {
	case c.isInside("abort"):
		return Cause{Kind: Abort, Summary: "it called abort"}
	case !c.hasNames():
		return Cause{Kind: Abort, Summary: "it raised SIGABRT, as abort does"}
	}
	return Cause{Kind: Abort, Summary: c.describeRaise()}
}

// hasNames reports whether the function that the thread is in, or its caller, has a name.
func (c *crash) hasNames() bool {
	return len(namesOf(&c.frames[0])) > 0 || len(c.frames) > 1 && len(namesOf(&c.frames[1])) > 0
}

// isPlainAbort reports whether the signal came from outside the C library. The message that the
// library keeps is then another thread's, or that of an abort which a handler jumped out of.
func (c *crash) isPlainAbort() bool {
	caller := c.callerOf("abort")
	if caller == nil {
		return c.hasNames() && !c.isInside("abort")
	}
	// The library's own functions have reserved names.
	name := caller.Function()
	return importCalled(caller) == "abort" || name != "" && name[0] != '_' && caller.Module.Main
}

// assertedText returns the condition that was passed to a C library that keeps no
// copy of its message, as musl and uClibc do not.
func (c *crash) assertedText() string {
	isAssert := func(name string) bool { return name == "__assert_fail" || name == "__assert" }
	frames := c.innermost()
	for i := 1; i < len(frames); i++ {
		caller := &frames[i]
		if caller.Module == nil || caller.Entry || !caller.PC.IsReturn() {
			continue
		}
		if !isAssert(importCalled(caller)) && !slices.ContainsFunc(namesOf(&frames[i-1]), isAssert) {
			continue
		}
		image := caller.Module.Image()
		address, ok := firstArgument(c.snapshot, caller)
		if segment := image.Segment(address); !ok || segment == nil || segment.Writable {
			continue
		}
		if text, whole := c.snapshot.CString(address+caller.Module.Bias, maxAbortMessage); whole && utf8.ValidString(text) {
			return text
		}
	}
	return ""
}

func withDetail(summary, detail string) string {
	if detail == "" {
		return summary
	}
	return summary + ": " + detail
}

// isHeapComplaint recognizes what glibc's malloc says before it aborts.
func isHeapComplaint(message string) bool {
	starts := []string{
		"free()", "malloc()", "realloc()", "munmap_chunk()", "mremap_chunk()", "malloc_consolidate()", "tcache_",
		"double free", "corrupted", "invalid fastbin", "int_mallinfo()", "break adjusted", "Fatal glibc error: malloc",
	}
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(message, start) })
}

// abortMessage returns the text that glibc keeps in __abort_msg for those who read cores.
func (c *crash) abortMessage() string {
	for _, frame := range c.innermost() {
		m := frame.Module
		if m == nil || m.Path == snapshot.VDSO {
			continue
		}
		for _, s := range m.Image().Symbols().Named("__abort_msg") {
			pointer, _ := c.snapshot.Pointer(m.Bias + s.Address)
			return c.messageAt(pointer)
		}
		return c.searchAbortMessage(m)
	}
	return ""
}

// searchAbortMessage finds __abort_msg in a stripped static program, by the shape of what it points to.
func (c *crash) searchAbortMessage(m *module.Module) string {
	const mostSearched = 4 << 20
	size := uint64(c.snapshot.Arch.PointerSize)
	for _, segment := range m.Image().Segments {
		if !segment.Writable {
			continue
		}
		// The C library is linked last, so its variables are at the end.
		end := m.Bias + segment.Address + segment.Size
		for at := (end - min(segment.Size, mostSearched)) &^ (size - 1); at < end; at += size {
			if pointer, _ := c.snapshot.Pointer(at); pointer != 0 && pointer%module.PageSize == 0 {
				if message := c.messageAt(pointer); message != "" {
					return message
				}
			}
		}
	}
	return ""
}

// messageAt reads a struct abort_msg_s: the size of its mapping, then one line of text.
func (c *crash) messageAt(address uint64) string {
	header := snapshot.Read(c.snapshot.Memory, address, 4)
	if len(header) < 4 {
		return ""
	}
	size := binary.LittleEndian.Uint32(header)
	text, whole := c.snapshot.CString(address+4, maxAbortMessage)
	if size == 0 || size%module.PageSize != 0 || size > 1<<20 || whole && !strings.HasSuffix(text, "\n") || whole && !utf8.ValidString(text) {
		return ""
	}
	return strings.TrimSpace(text)
}

// firstArgument returns that of a frame's call, as an address in its image, if the code before the call proves it.
func firstArgument(s *snapshot.Snapshot, frame *unwind.Frame) (uint64, bool) {
	if s.Convention().PushesArguments() {
		return 0, false
	}
	return frame.Module.Image().Code().ConstantAtCall(frame.PC.Less(frame.Module.Bias).Place(), s.Convention().Arguments[0])
}
