package record

import (
	"bytes"
	stdelf "debug/elf"
	"os/exec"
	"runtime"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/mapped"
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
	file, err := mapped.Open(p.path)
	if err != nil {
		return p
	}
	defer file.Close()
	parsed, err := elf.Parse(file.Data)
	if err != nil {
		return p
	}
	if arch := cpu.ForMachine(parsed.Machine, parsed.Order); arch != nil {
		p.arch = arch.Name
	}
	loader := parsed.Segment(stdelf.PT_INTERP)
	if p.static = loader == nil; !p.static {
		p.musl = bytes.Contains(parsed.Range(loader.Offset, loader.FileSize), []byte("ld-musl"))
	}
	symbols := parsed.Symbols(stdelf.SHT_DYNSYM)
	for i := range symbols.Len() {
		if s := symbols.At(i); string(symbols.Name(s)) == enterHook {
			p.importsHooks, p.definesHooks = s.Section == stdelf.SHN_UNDEF, s.Section != stdelf.SHN_UNDEF
		}
	}
	return p
}
