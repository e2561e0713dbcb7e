package unwind

import (
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// Names returns every name that a frame goes by, without parameter lists or glibc's prefixes for its own use.
func (f *Frame) Names() (names []string) {
	if f.Module == nil {
		return nil
	}
	if s, ok := f.Module.Image().Symbols().At(f.Offset()); ok {
		names = append(names, s.Name)
	}
	for _, call := range f.Chain() {
		names = append(names, call.Function)
	}
	for i, name := range names {
		name, _, _ = strings.Cut(name, "(")
		names[i] = strings.TrimPrefix(name, "__GI_")
	}
	return names
}

// ImportCalled returns the name of the library function that a frame is calling, which is known even where the library is stripped.
func (f *Frame) ImportCalled() string {
	for _, call := range f.CallsMade() {
		if name, ok := f.Module.Image().Import(call.Target.Address); ok && call.Kind != cpu.Indirect {
			return name
		}
	}
	return ""
}

// CallsMade returns the readings of the call that a frame is making, in its image's addresses.
func (f *Frame) CallsMade() []cpu.Call {
	if f.Module == nil || !f.PC.IsReturn() {
		return nil
	}
	return f.Module.Image().Code().CallsBefore(f.PC.Less(f.Module.Bias).Place())
}
