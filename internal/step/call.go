package step

import (
	"path"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

// call is one run of a function. That at depth 0 is the first caller, of which only a line is seen.
type call struct {
	caller *call
	depth  int
	code
	// returnSlot is where its return address is.
	returnSlot uint64
	// entered is the index of its first moment, and back that of the first after it, or zero.
	entered, back int

	arguments []report.Value
	// firstWord is its first argument, or the hidden one that says where to put a large result.
	firstWord uint64
	result    result
	// unwound means that an exception left it.
	unwound bool
}

// code is what is known of the function at a pc.
type code struct {
	function string
	origin   origin.Origin
	hasLines bool
	// resultType is nil if it is not known.
	resultType *debuginfo.Type
	isRust     bool
}

// begin notes what there is to know at a function's first instruction.
func (c *call) begin(s *snapshot.Snapshot) {
	registers := &s.Threads[0].Registers
	c.code = codeAt(s, registers.Value(s.Arch.PC))
	if s.Arch.PushesArguments() {
		c.firstWord, _ = s.Uint(c.returnSlot+uint64(s.Arch.PointerSize), s.Arch.PointerSize)
	} else {
		c.firstWord = registers.Value(s.Arch.Arguments[0])
	}
}

func codeAt(s *snapshot.Snapshot, pc uint64) code {
	m := s.ModuleAt(pc)
	if m == nil {
		return code{origin: origin.Runtime}
	}
	table, where := m.Image().Symbols(), origin.Code{Program: s.Program}
	if !m.Main {
		where.Library = m.Path
	}
	if chain := table.Lookup(pc-m.Bias, nil); len(chain) > 0 {
		owner := chain[len(chain)-1]
		where.Function, where.Linkage, where.File = owner.Function, owner.Linkage, owner.File
	}
	c := code{function: where.Function, origin: origin.Of(where), hasLines: where.File != "", isRust: strings.HasSuffix(where.File, ".rs")}
	// An assembler gives its functions a type that means nothing.
	isAssembly := strings.EqualFold(path.Ext(where.File), ".s")
	if scope := table.Scope(pc-m.Bias, debuginfo.WholeFrame); scope != nil && !isAssembly && !isClone(m, pc) {
		c.resultType = scope.Result
	}
	return c
}

// isClone recognizes the copies that GCC makes of a function, which may drop a result that their debug info still has.
func isClone(m *module.Module, pc uint64) bool {
	found, _ := m.Image().Symbols().At(pc - m.Bias)
	return slices.ContainsFunc([]string{".isra", ".constprop", ".part"}, func(suffix string) bool { return strings.Contains(found.Name, suffix) })
}

// readArguments keeps the arguments as they are when the function first has the most of them.
func (c *call) readArguments(v *view) {
	absent := func(values []report.Value) (count int) {
		for _, argument := range values {
			if strings.HasPrefix(argument.Value, "<") {
				count++
			}
		}
		return count
	}
	if c.arguments != nil && absent(c.arguments) == 0 {
		return
	}
	if chain := v.top.Variables(nil); len(chain) > 0 {
		if now := chain[len(chain)-1].Arguments; c.arguments == nil || absent(now) < absent(c.arguments) {
			c.arguments = now
		}
	}
}

// endedBy returns the call that returns between two moments, or nil. Of a tail call and its caller, that is the caller.
func endedBy(before, after *moment) *call {
	if after.call.depth < before.call.depth {
		return before.call
	}
	return before.skipped
}
