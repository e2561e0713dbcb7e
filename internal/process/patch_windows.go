package process

import (
	"slices"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/names"
)

// hideDebugger has IsDebuggerPresent say no. Test frameworks and assertion macros would otherwise
// stop at a breakpoint. The flag that it reads stays set, since Wine needs that to show us a crash.
func (d *debuggee) hideDebugger(base uint64) {
	for _, address := range d.exports(base, []string{"kernelbase.dll"}, []string{"IsDebuggerPresent"}) {
		d.patch(address, []byte(d.Arch.Tracing.ReturnsZero)...)
	}
}

// exports returns the addresses of some functions in the DLL at an address, if it has one of some names.
func (d *debuggee) exports(base uint64, dlls, functions []string) (addresses []uint64) {
	if !slices.Contains(dlls, strings.ToLower(names.Base(d.ImagePath(base)))) {
		return nil
	}
	file, err := pe.Loaded(func(address, size uint32) []byte {
		data := make([]byte, size)
		n, _ := d.ReadAt(data, int64(base)+int64(address))
		return data[:n]
	}).Parse()
	if err != nil {
		return nil
	}
	for _, export := range file.Exports() {
		if slices.Contains(functions, string(export.Name)) {
			addresses = append(addresses, base+uint64(export.Address))
		}
	}
	return addresses
}

func (d *debuggee) patch(address uint64, code ...byte) {
	_ = windows.WriteProcessMemory(d.Handle, uintptr(address), &code[0], uintptr(len(code)), nil)
	_, _, _ = flushInstructionCache.Call(uintptr(d.Handle), uintptr(address), uintptr(len(code)))
}
