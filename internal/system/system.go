// Package system says what differs between the operating systems whose programs backtrail reads.
package system

import "github.com/backtrail/backtrail/internal/cpu"

// OS is an operating system. Firmware counts as Linux, whose file format and conventions it shares.
type OS uint8

// The systems.
const (
	Linux OS = iota
	Windows
)

// traits is a row of the table below.
type traits struct {
	name                string
	convention          func(*cpu.Arch) *cpu.Convention
	signals, unixLayout bool
	futexes             bool
	wideCharSize        uint64
	libraryRemedy       string
}

var table = [...]traits{
	Linux: {
		name: "Linux", convention: func(a *cpu.Arch) *cpu.Convention { return &a.Convention },
		signals: true, unixLayout: true, futexes: true, wideCharSize: 4,
		libraryRemedy: "install the debug packages, pass --symbols DIR, or set DEBUGINFOD_URLS",
	},
	Windows: {
		name: "Windows", convention: func(a *cpu.Arch) *cpu.Convention { return a.Windows },
		wideCharSize:  2,
		libraryRemedy: "pass the PDBs' folder with --symbols DIR, or set _NT_SYMBOL_PATH",
	},
}

func (o OS) String() string { return table[o].name }

// Convention returns how functions call one another on a CPU, or nil if its stacks cannot be unwound on this system.
func (o OS) Convention(arch *cpu.Arch) *cpu.Convention {
	if arch == nil {
		return nil
	}
	return table[o].convention(arch)
}

// HasSignals reports whether a fault comes as a signal, whose handler runs on a frame that
// the kernel builds. Otherwise it comes as an exception.
func (o OS) HasSignals() bool { return table[o].signals }

// HasUnixLayout reports whether the heap starts after the program, and the environment is at the top of the first stack.
func (o OS) HasUnixLayout() bool { return table[o].unixLayout }

// HasFutexes reports whether locks wait by the system call of that name.
func (o OS) HasFutexes() bool { return table[o].futexes }

// WideCharSize is that of wchar_t.
func (o OS) WideCharSize() uint64 { return table[o].wideCharSize }

// LibraryRemedy tells a user how to get the debug info of libraries.
func (o OS) LibraryRemedy() string { return table[o].libraryRemedy }
