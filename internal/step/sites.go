package step

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/where"
)

// Limits on the search for a function's callers.
const (
	// maxLeadIn counts the instructions before a call that may be shown, and maxBlindLeadIn the same without line numbers.
	maxLeadIn, maxBlindLeadIn = 64, 12
	// maxStatementLines is how many lines a call's arguments may spread over.
	maxStatementLines = 12
	// maxIndirectSites is how many calls through pointers a program may have for them to be watched.
	maxIndirectSites = 500
)

// target is the function in one image.
type target struct {
	// entries is empty for a function that the loader picks among several, such as strlen.
	entries []uint64
	// names are its linkage names, by which other images import it.
	names   []string
	inlined bool
}

func (t target) found() bool { return len(t.names) > 0 || len(t.entries) > 0 }

// site is a call that may lead to the function.
type site struct {
	call uint64
	// leadIn holds the instructions of its source line, up to and including the call.
	leadIn []uint64
	// imported is set if it is sure to lead there, by way of a stub or a slot.
	imported, indirect bool
}

func findTarget(image *module.Image, name string, isProgram bool) (t target) {
	table := image.Symbols()
	// A library's debug info is worth reading only if its symbols suggest the function.
	if !isProgram && !mentions(image, where.LastWord(name)) {
		return t
	}
	for _, instance := range where.Instances(table, name) {
		entry := instance.Ranges[0].Low
		s, named := table.At(entry)
		switch {
		case instance.Depth > 0:
			t.inlined = true
			continue
		case named && strings.Contains(s.Name, ".cold"), named && strings.HasSuffix(s.Name, symbol.PLTSuffix):
			continue
		case !image.IsResolver(entry):
			t.entries = append(t.entries, entry)
		}
		t.names = append(t.names, s.Name, name)
	}
	return t
}

func mentions(image *module.Image, word string) bool {
	for s := range image.Symbols().All() {
		if !s.Data && strings.Contains(s.Name, word) && !strings.HasSuffix(s.Name, symbol.PLTSuffix) {
			return true
		}
	}
	return false
}

// findSites returns an image's calls of its own entries, or of imports with one of
// some names. If the function may be called through a pointer, it adds such calls.
func findSites(image *module.Image, entries []uint64, names []string, byPointer bool) []site {
	var sure, indirect []site
	imports := map[uint64]bool{}
	for _, call := range branchesOf(image) {
		imported, known := imports[call.Target.Address]
		if !known {
			name, _ := image.Import(call.Target.Address)
			imported = name != "" && slices.Contains(names, name)
			imports[call.Target.Address] = imported
		}
		switch {
		case call.Kind == cpu.Direct && slices.Contains(entries, call.Target.Address):
			sure = append(sure, site{call: call.Address})
		case imported:
			sure = append(sure, site{call: call.Address, imported: true})
		case byPointer && call.Kind != cpu.Direct && !call.Jump:
			indirect = append(indirect, site{call: call.Address, indirect: true})
		}
	}
	if len(indirect) <= maxIndirectSites {
		sure = append(sure, indirect...)
	}
	for i := range sure {
		sure[i].leadIn = leadIn(image, sure[i].call)
	}
	return sure
}

// branchesOf returns all of an image's calls, and the tail calls of its named functions.
func branchesOf(image *module.Image) (all []cpu.Call) {
	for _, s := range image.Sections {
		if s.Code && !strings.Contains(s.Name, "plt") {
			all = append(all, slices.DeleteFunc(image.Code().Branches(cpu.Place{Address: s.Address}, s.Address+s.Size), func(c cpu.Call) bool { return c.Jump })...)
		}
	}
	seen := map[uint64]bool{}
	for s := range image.Symbols().All() {
		if !s.Data && !seen[s.Address] && !strings.HasSuffix(s.Name, symbol.PLTSuffix) {
			seen[s.Address] = true
			all = append(all, slices.DeleteFunc(image.Code().Branches(cpu.Place{Address: s.Address}, s.Address+s.Size), func(c cpu.Call) bool { return !c.Jump })...)
		}
	}
	return all
}

// leadIn returns the instructions that set a call up, and the call.
func leadIn(image *module.Image, call uint64) []uint64 {
	f, ok := image.FunctionAround(cpu.Place{Address: call})
	var before []cpu.Instruction
	address := f.Start
	for ok && address < call {
		var in cpu.Instruction
		in, ok = image.Arch.Decode(image.Bytes(address), cpu.Place{Address: address})
		before, address = append(before, in), in.End()
	}
	run := []uint64{call}
	if address != call {
		return run
	}
	own := statementAt(image, call)
	for _, in := range slices.Backward(before) {
		blind := own.line == 0 && (in.Flow != cpu.Next || len(run) > maxBlindLeadIn || buildsFrame(image, in))
		if blind || len(run) > maxLeadIn || in.Flow == cpu.Returns || own.line != 0 && !own.holds(image, in.Address) {
			break
		}
		run = append(run, in.Address)
	}
	slices.Reverse(run)
	return run
}

// buildsFrame reports whether an instruction of the caller's prologue sets the frame pointer or saves a register.
func buildsFrame(image *module.Image, in cpu.Instruction) bool {
	before, _ := image.Code().Rule(cpu.Exact(in.Address))
	after, _ := image.Code().Rule(cpu.Exact(in.End()))
	return in.Writes(image.Arch.FP) || len(before.Saved) != len(after.Saved)
}
