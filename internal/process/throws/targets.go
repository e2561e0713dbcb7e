//go:build linux

package throws

import (
	stdelf "debug/elf"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/module"
)

// prologueSize is more than the instructions that a jump can replace, and surveyedSize how far one looks for a branch back into those.
const prologueSize, surveyedSize = 32, 1024

const throwFunction = "__cxa_throw"

// stubs holds what writes the stub of each function that is hooked.
var stubs = map[string]func(w *writer, function *target, done label){
	throwFunction:                  recordException,
	"__cxa_init_primary_exception": recordUnthrown,
	"_Unwind_RaiseException":       recordPanic,
	module.LoaderHook:              askTracer,
}

// target is a function to hook.
type target struct {
	cpu.Place
	name string
	size uint64
	// offset is where the file has it, and code is its start there.
	offset uint64
	code   []byte
	write  func(w *writer, function *target, done label)
	// thrower is the __cxa_throw of the same file. Its size is zero if there is none.
	thrower *target
}

// targetsIn returns those that a file defines, at the file's own addresses.
func targetsIn(file *elf.File, arch *cpu.Arch) (targets []*target) {
	thrower := new(target)
	for _, kind := range []stdelf.SectionType{stdelf.SHT_DYNSYM, stdelf.SHT_SYMTAB} {
		table := file.Symbols(kind)
		for i := range table.WithPrefix("_") {
			symbol := table.At(i)
			if symbol.Type != stdelf.STT_FUNC || symbol.Section == stdelf.SHN_UNDEF {
				continue
			}
			name := table.Name(symbol)
			if stubs[string(name)] == nil || slices.ContainsFunc(targets, func(t *target) bool { return t.name == string(name) }) {
				continue
			}
			t := &target{Place: arch.PlaceOf(symbol.Value), name: string(name), size: symbol.Size, write: stubs[string(name)], thrower: thrower}
			if !t.locate(file) {
				continue
			}
			if targets = append(targets, t); t.name == throwFunction {
				*thrower = *t
			}
		}
	}
	return targets
}

func (t *target) locate(file *elf.File) bool {
	for _, segment := range file.Segments {
		if segment.Type == stdelf.PT_LOAD && t.Address-segment.Address < segment.FileSize {
			t.offset = segment.Offset + t.Address - segment.Address
			t.code = slices.Clone(file.Range(t.offset, surveyedSize))
			return true
		}
	}
	return false
}

// loadedAt returns the target as it is in a process.
func (t *target) loadedAt(address uint64) *target {
	moved, thrower := *t, *t.thrower
	thrower.Address += address - t.Address
	moved.Address, moved.thrower = address, &thrower
	return &moved
}
