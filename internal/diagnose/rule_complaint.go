package diagnose

import (
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

// maxMessage bounds the text that is read from a process.
const maxMessage = 4096

var stoppedByLibrary = Reason{report.KindAbort, "it was stopped by the C library: {text}"}

// libraryComplaint finds an abort for which glibc left a message.
func libraryComplaint(e *evidence) *Finding {
	if e.abortMessage() == "" {
		return nil
	}
	return stoppedByLibrary.found()
}

// readAbortMessage returns the text that glibc keeps in __abort_msg for those who read cores, if it is this abort's.
func (e *evidence) readAbortMessage() string {
	if e.fault.Signal != snapshot.SIGABRT || e.isPlainAbort() {
		return ""
	}
	for _, frame := range e.innermost() {
		m := frame.Module
		if m == nil || m.Path == snapshot.VDSO {
			continue
		}
		for _, s := range m.Image().Symbols().Named("__abort_msg") {
			return e.messageAt(e.word(m.Bias+s.Address, 0))
		}
		return e.searchAbortMessage(m)
	}
	return ""
}

// isPlainAbort reports whether the signal came from outside the C library. The message that the
// library keeps is then another thread's, or that of an abort which a handler jumped out of.
func (e *evidence) isPlainAbort() bool {
	caller := e.callerOf("abort")
	if caller == nil {
		return e.hasNames() && !e.isInside("abort")
	}
	// The library's own functions have reserved names.
	name := caller.Function()
	return caller.ImportCalled() == "abort" || name != "" && name[0] != '_' && caller.Module.Main
}

// searchAbortMessage finds __abort_msg in a stripped static program, by the shape of what it points to.
func (e *evidence) searchAbortMessage(m *module.Module) string {
	for _, pointer := range e.snapshot.Variables(m) {
		if message := e.messageAt(pointer); message != "" {
			return message
		}
	}
	return ""
}

// messageAt reads a struct abort_msg_s, which has a mapping to itself: the size of that, then one line of text.
func (e *evidence) messageAt(address uint64) string {
	if address == 0 || address%module.PageSize != 0 || len(e.snapshot.Memory.View(address)) == 0 {
		return ""
	}
	size, _ := e.snapshot.Uint(address, 4)
	if size == 0 || size%module.PageSize != 0 || size > 1<<20 {
		return ""
	}
	text, whole := e.snapshot.CString(address+4, int(size))
	if whole && (!strings.HasSuffix(text, "\n") || !utf8.ValidString(text)) {
		return ""
	}
	// An assertion's condition comes after its function's name, which in a template can be of any length.
	if len(text) > maxMessage {
		const kept = (maxMessage - len("…")) / 2
		text = strings.ToValidUTF8(text[:kept]+"…"+text[len(text)-kept:], "")
	}
	return strings.TrimSpace(text)
}
