package snapshot

import (
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/symbol"
)

// OriginOf returns whose code a function of one of the modules is.
func (s *Snapshot) OriginOf(m *module.Module, call symbol.Frame) origin.Origin {
	code := origin.Code{Program: s.Program, Function: call.Function, Linkage: call.Linkage, File: call.File}
	if !m.Main {
		code.Library = m.Path
	}
	return origin.Of(code)
}
