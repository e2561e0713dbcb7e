package live

import (
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

var getMappedFileName = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetMappedFileNameW")

// Process is an open process.
type Process struct {
	ID     uint32
	Handle windows.Handle
	Arch   *cpu.Arch
	// WOW64 marks a 32-bit process.
	WOW64 bool
}

// OpenProcess opens one for reading, and for whatever else is asked.
func OpenProcess(pid, moreAccess uint32) (*Process, error) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_INFORMATION|windows.PROCESS_VM_READ|moreAccess, false, pid)
	if err != nil {
		return nil, err
	}
	p := &Process{ID: pid, Handle: handle, Arch: cpus.Named(runtime.GOARCH)}
	if windows.IsWow64Process(handle, &p.WOW64) == nil && p.WOW64 {
		p.Arch = p.Arch.Tracing.WOW64
	}
	return p, nil
}

// Close releases the handle.
func (p *Process) Close() { _ = windows.CloseHandle(p.Handle) }

// ReadAt implements io.ReaderAt.
func (p *Process) ReadAt(data []byte, address int64) (int, error) {
	var n uintptr
	err := windows.ReadProcessMemory(p.Handle, uintptr(address), unsafe.SliceData(data), uintptr(len(data)), &n)
	return int(n), err
}

// Capture is a snapshot in the making. Its maker adds the threads.
type Capture struct {
	*snapshot.Snapshot
	process *Process
	memory  *memory
	// images holds the base address of each program and DLL.
	images []uint64
}

// Capture reads what can be read while the process runs.
func (p *Process) Capture() *Capture {
	c := &Capture{Snapshot: &snapshot.Snapshot{Arch: p.Arch, System: system.Windows, Process: int(p.ID)}, process: p}
	c.memory = &memory{source: p, readable: c.readable}
	c.Memory = c.memory
	c.readMap()
	return c
}

func (c *Capture) readable(address uint64) bool {
	region := c.RegionAt(address)
	return region != nil && region.Readable
}

func (c *Capture) readMap() {
	const memImage = 0x1000000
	c.Regions, c.images = nil, nil
	var info windows.MemoryBasicInformation
	for next := uint64(0); next == c.Arch.Wrap(next); next = uint64(info.BaseAddress + info.RegionSize) {
		if windows.VirtualQueryEx(c.process.Handle, uintptr(next), &info, unsafe.Sizeof(info)) != nil {
			return
		}
		if region, used := snapshot.RegionFromWindows(uint64(info.BaseAddress), uint64(info.RegionSize), info.State, info.Protect); used {
			c.Regions = append(c.Regions, region)
		}
		if info.Type == memImage && info.BaseAddress == info.AllocationBase {
			c.images = append(c.images, uint64(info.BaseAddress))
		}
	}
}

// Finish does the rest, which needs nothing to be stopped.
func (c *Capture) Finish(finder *locate.Finder) {
	c.Program, c.Context = c.process.programPath(), windowsContext()
	for _, base := range c.images {
		path := c.process.ImagePath(base)
		if path == "" {
			continue
		}
		main := strings.EqualFold(names.Base(path), names.Base(c.Program))
		c.Modules = append(c.Modules, finder.WindowsModule(locate.LoadedPE{
			Path: path, Version: fileVersion(path), Base: base, Main: main, Certain: []string{path}, Memory: c.memory.View,
		}))
	}
}

func (p *Process) programPath() string {
	name, size := make([]uint16, windows.MAX_LONG_PATH), uint32(windows.MAX_LONG_PATH)
	_ = windows.QueryFullProcessImageName(p.Handle, 0, &name[0], &size)
	return windows.UTF16ToString(name)
}

// ImagePath returns the file that is mapped at an address. The loader's own list
// would name System32 for a DLL that WOW64 took from SysWOW64.
func (p *Process) ImagePath(base uint64) string {
	name := make([]uint16, windows.MAX_LONG_PATH)
	_, _, _ = getMappedFileName.Call(uintptr(p.Handle), uintptr(base), uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)))
	path := dosPath(windows.UTF16ToString(name))
	// Wine names its 32-bit ntdll.dll that way even here.
	if folder, found := strings.CutSuffix(path, `\system32\ntdll.dll`); found && p.WOW64 {
		return folder + `\syswow64\ntdll.dll`
	}
	return path
}

// dosPath turns the kernel's name for a file into one that starts with a drive or a share.
func dosPath(path string) string {
	if rest, ok := strings.CutPrefix(path, `\??\`); ok {
		return rest
	}
	if rest, ok := strings.CutPrefix(path, `\Device\Mup\`); ok {
		return `\\` + rest
	}
	device := make([]uint16, windows.MAX_PATH)
	for letter := 'A'; letter <= 'Z'; letter++ {
		drive := string(letter) + ":"
		if _, err := windows.QueryDosDevice(windows.StringToUTF16Ptr(drive), &device[0], uint32(len(device))); err != nil {
			continue
		}
		if rest, ok := strings.CutPrefix(path, windows.UTF16ToString(device)+`\`); ok {
			return drive + `\` + rest
		}
	}
	return path
}
