package record

import (
	"bytes"
	stdelf "debug/elf"
	"runtime"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/snapshot/opencalls"
)

const (
	hostArch  = runtime.GOARCH
	enterHook = "__cyg_profile_func_enter"
)

// program is what the file of a program or library says about how to record it. A script says nothing.
type program struct {
	path string
	// arch is as Go names it.
	arch                       string
	static, musl               bool
	importsHooks, definesHooks bool
	hasRuntime, usesASan       bool
	isGo, hasSymbols           bool
	// announcesItself is set if it calls our library before its constructors: see __gmon_start__ in the runtime.
	announcesItself bool
}

// hasOwnHooks reports whether its calls may go to hooks that are not ours.
func (p program) hasOwnHooks() bool { return p.definesHooks && !p.hasRuntime }

// patching returns how the program's CPU is patched, or nil.
func (p program) patching() *cpu.Patching {
	if arch := cpus.Named(p.arch); arch != nil {
		return arch.Tracing.Patching
	}
	return nil
}

// needsPatching reports whether the program can be recorded in that way, and in no other.
func (p program) needsPatching() bool {
	return p.patching() != nil && p.hasSymbols && !p.static && !p.musl && !p.isGo && !p.importsHooks && !p.definesHooks
}

func inspect(path string) program {
	p := program{path: path, arch: hostArch}
	elf.Peek(p.path, p.read)
	return p
}

func (p *program) read(file *elf.File) {
	if arch := cpus.ForELF(file); arch != nil {
		p.arch = arch.Name
	}
	loader := file.Segment(stdelf.PT_INTERP)
	if p.static = loader == nil; !p.static {
		p.musl = bytes.Contains(file.Range(loader.Offset, loader.FileSize), []byte("ld-musl"))
	}
	// A static program's hooks, and hidden ones, are only in the full table.
	for _, table := range []stdelf.SectionType{stdelf.SHT_DYNSYM, stdelf.SHT_SYMTAB} {
		if hook, ok := findSymbol(file, table, enterHook); ok {
			p.importsHooks, p.definesHooks = hook.Section == stdelf.SHN_UNDEF, hook.Section != stdelf.SHN_UNDEF
			break
		}
	}
	p.isGo = file.Section(".go.buildinfo") != nil
	p.hasSymbols = file.Section(".symtab") != nil
	_, p.announcesItself = findSymbol(file, stdelf.SHT_DYNSYM, "__gmon_start__")
	asan, ok := findSymbol(file, stdelf.SHT_DYNSYM, "__asan_init")
	p.usesASan = ok && asan.Section == stdelf.SHN_UNDEF
	// A stripped static program has no symbols to go by. A library has no loader either, but no entry point.
	mayHaveRuntime := p.definesHooks || p.static && file.Entry != 0
	for _, s := range file.Segments {
		if s.Type == stdelf.PT_LOAD && s.Flags&stdelf.PF_W != 0 && mayHaveRuntime {
			p.hasRuntime = p.hasRuntime || bytes.Contains(file.Range(s.Offset, s.FileSize), []byte(opencalls.Mark))
		}
	}
}

func findSymbol(file *elf.File, table stdelf.SectionType, name string) (elf.Symbol, bool) {
	symbols := file.Symbols(table)
	for i := range symbols.WithPrefix(name) {
		if s := symbols.At(i); string(symbols.Name(s)) == name {
			return s, true
		}
	}
	return elf.Symbol{}, false
}
