package diagnose

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var assertionFailed = Reason{report.KindAssertion, "it failed an assertion[: {text}]"}

var (
	// assertHandlers take the condition as their first argument. Only _wassert's is in UTF-16.
	assertHandlers = []string{"__assert_fail", "__assert", "_assert", "_wassert"}
	otherHandlers  = []string{"__assert_perror_fail", "__assert_func", "__assert2"}
)

func failedAssertion(e *evidence) *Finding {
	if !e.aborted() {
		return nil
	}
	message := e.abortMessage()
	if _, condition, ok := strings.Cut(message, "Assertion `"); ok {
		return &Finding{Reason: assertionFailed, Text: strings.TrimSuffix(condition, "' failed.")}
	}
	// Other C libraries keep no copy of their message, and their own frames may be unnamed.
	failed, condition, frames := e.isInside(assertHandlers...) || e.isInside(otherHandlers...), "", e.innermost()
	for i := 1; i < len(frames); i++ {
		callee := calleeOf(&frames[i])
		if slices.Contains(assertHandlers, callee) || hasAny(frames[i-1].Names(), "__assert_fail", "__assert") {
			// MinGW's _assert passes a copy on to _wassert, so the outer call is the one to read.
			failed, condition = true, cmp.Or(e.constantText(i, 0, callee == "_wassert"), condition)
		}
	}
	if !failed {
		return nil
	}
	return &Finding{Reason: assertionFailed, Message: cmp.Or(message, condition)}
}

// calleeOf returns the name of the function that a frame is calling, if its instructions tell.
func calleeOf(frame *unwind.Frame) string {
	for _, call := range frame.CallsMade() {
		image, target := frame.Module.Image(), call.Target.Address
		if call.Kind == cpu.Indirect {
			// That is how unoptimized GCC calls an import on Windows.
			slot, loaded := image.Code().SlotLoadedFor(frame.PC.Less(frame.Module.Bias).Place())
			if !loaded {
				continue
			}
			target = slot
		}
		if name, ok := image.Import(target); ok {
			return name
		}
		// MinGW's headers call some of its own functions through a slot, as if they were imports.
		if s, ok := image.Symbols().At(target); ok && s.Address == target {
			if name, isSlot := strings.CutPrefix(strings.TrimLeft(s.Name, "_"), "imp_"); isSlot {
				return "_" + strings.TrimLeft(name, "_")
			}
			return s.Name
		}
	}
	return ""
}

// constantText returns an argument of a frame's call, if that is a string among its module's constants.
func (e *evidence) constantText(index, argument int, wide bool) string {
	m, address := e.frames[index].Module, e.argument(index, argument)
	if m == nil || e.snapshot.ModuleAt(address) != m || !isConstant(m, address) {
		return ""
	}
	data := snapshot.Read(e.snapshot, address, maxMessage)
	if wide {
		data, _ = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(data)
	}
	if text, _, whole := bytes.Cut(data, []byte{0}); whole && utf8.Valid(text) {
		return string(bytes.TrimSpace(text))
	}
	return ""
}

// argument returns one of the first four of a frame's call, if it is still where the call put it or the code proves it, or else zero.
func (e *evidence) argument(index, number int) uint64 {
	frame, convention := &e.frames[index], e.snapshot.Convention()
	switch {
	case frame.Module == nil || frame.Entry || !frame.PC.IsReturn():
		return 0
	case convention.PushesArguments():
		return e.word(frame.SP, number)
	case e.snapshot.Arch.CallPushes() && frame.SP-e.sp() == uint64(e.snapshot.Arch.PointerSize):
		// The callee has not begun, as when `run` has stopped it with a breakpoint.
		return e.registers().Value(convention.Arguments[number])
	}
	if address, ok := frame.Module.Image().Code().ConstantAtCall(frame.PC.Less(frame.Module.Bias).Place(), convention.Arguments[number]); ok {
		return address + frame.Module.Bias
	}
	return 0
}
