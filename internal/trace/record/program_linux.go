package record

import (
	"bytes"
	stdelf "debug/elf"
	"os/exec"
	"runtime"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
)

const enterHook = "__cyg_profile_func_enter"

// program is what a program's file says about how to record it. A script says nothing.
type program struct {
	path string
	// arch is as Go names it.
	arch                       string
	static, musl               bool
	importsHooks, definesHooks bool
}

func inspect(name string) program {
	p := program{arch: runtime.GOARCH}
	p.path, _ = exec.LookPath(name)
	elf.Peek(p.path, p.read)
	return p
}

func (p *program) read(file *elf.File) {
	if arch := cpu.ForMachine(file.Machine, file.Order); arch != nil {
		p.arch = arch.Name
	}
	loader := file.Segment(stdelf.PT_INTERP)
	if p.static = loader == nil; !p.static {
		p.musl = bytes.Contains(file.Range(loader.Offset, loader.FileSize), []byte("ld-musl"))
	}
	symbols := file.Symbols(stdelf.SHT_DYNSYM)
	for i := range symbols.Len() {
		if s := symbols.At(i); string(symbols.Name(s)) == enterHook {
			p.importsHooks, p.definesHooks = s.Section == stdelf.SHN_UNDEF, s.Section != stdelf.SHN_UNDEF
		}
	}
}
