package explain

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/unwind"
)

// runtimeDepth is how deep a language's runtime can be between a failed check and its signal.
const runtimeDepth = 24

// namesOf returns every name that a frame goes by, without parameter lists or
// glibc's prefixes for its own use.
func namesOf(frame *unwind.Frame) []string {
	if frame.Module == nil {
		return nil
	}
	table := frame.Module.Image().Symbols()
	var names []string
	if s, ok := table.At(frame.Offset()); ok {
		names = append(names, s.Name)
	}
	for _, f := range table.Lookup(frame.Offset(), nil) {
		names = append(names, f.Function)
	}
	for i, name := range names {
		name, _, _ = strings.Cut(name, "(")
		names[i] = strings.TrimPrefix(name, "__GI_")
	}
	return names
}

// innermost returns the frames from the fault up to any signal handler's start,
// as far as a runtime's own can go.
func (c *crash) innermost() []unwind.Frame {
	frames := c.frames[:min(runtimeDepth, len(c.frames))]
	if i := slices.IndexFunc(frames, func(f unwind.Frame) bool { return f.Trampoline }); i > 0 {
		return frames[:i]
	}
	return frames
}

// isInside reports whether one of the innermost frames is one of some functions.
func (c *crash) isInside(functions ...string) bool {
	return slices.ContainsFunc(c.innermost(), func(frame unwind.Frame) bool {
		return slices.ContainsFunc(append(namesOf(&frame), importCalled(&frame)), func(name string) bool { return slices.Contains(functions, name) })
	})
}

// callerOf returns the frame that called a function, if that is among the innermost, or nil.
func (c *crash) callerOf(function string) *unwind.Frame {
	frames := c.innermost()
	for i := len(frames) - 1; i > 0; i-- {
		if slices.Contains(namesOf(&frames[i-1]), function) && frames[i].Module != nil {
			return &frames[i]
		}
	}
	return nil
}

// importCalled returns the name of the library function that a frame is calling, which
// is known even where the library is stripped.
func importCalled(frame *unwind.Frame) string {
	if frame.Module == nil || !frame.PC.IsReturn() {
		return ""
	}
	image := frame.Module.Image()
	for _, call := range image.Code().CallsBefore(frame.PC.Less(frame.Module.Bias).Place()) {
		if name, ok := image.Import(call.Target.Address); ok && call.Kind != cpu.Indirect {
			return name
		}
	}
	return ""
}
