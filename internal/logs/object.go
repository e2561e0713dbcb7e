package logs

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/module"
)

// A kernel's module is an object file. Its image has no segments and so no code, since its calls
// lead nowhere until it is loaded. Where they end is known all the same, which is enough to test a trace.

func (b *binary) isUnlinked() bool { return b.Format == module.ELF && len(b.Segments) == 0 }

func codeSections(contents []byte) (code []cpu.Stretch) {
	file, err := elf.Parse(contents)
	if err != nil {
		return nil
	}
	for i := range file.Sections {
		if s := &file.Sections[i]; s.IsCode() {
			if data, _ := s.Data(); len(data) > 0 {
				code = append(code, cpu.Stretch{Address: s.Address, Bytes: data})
			}
		}
	}
	return code
}

// ShowsCalls is the image's, but knows an object file's code too.
func (b *binary) ShowsCalls() bool { return b.objectCode != nil || b.Image.ShowsCalls() }

// Bytes is the image's, but knows an object file's code too.
func (b *binary) Bytes(at uint64) []byte {
	for i := range b.objectCode {
		if code := b.objectCode[i].From(at); code != nil {
			return code
		}
	}
	return b.Image.Bytes(at)
}

// findCallSite is the image's, but knows an object file's code too.
func (b *binary) findCallSite(returnAddress uint64) (inCall uint64, follows bool) {
	inCall, follows = b.Image.CallSite(returnAddress)
	for i := range b.objectCode {
		for _, mode := range b.Arch.Modes() {
			returns := cpu.Place{Address: b.Arch.PlaceOf(returnAddress).Address, Mode: mode}
			follows = follows || len(b.Arch.CallsBefore(b.objectCode[i].Before(returns.Address), returns)) > 0
		}
	}
	return inCall, follows
}
