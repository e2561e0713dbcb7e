package live

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// process is an open process.
type process struct {
	pid    uint32
	handle windows.Handle
	// arch is I386 for a process under WOW64.
	arch *cpu.Arch
}

func openProcess(pid, moreAccess uint32) (*process, error) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_INFORMATION|windows.PROCESS_VM_READ|moreAccess, false, pid)
	if err != nil {
		return nil, err
	}
	p := &process{pid: pid, handle: handle, arch: cpu.AMD64}
	var wow64 bool
	if windows.IsWow64Process(handle, &wow64) == nil && wow64 {
		p.arch = cpu.I386
	}
	return p, nil
}

func (p *process) close() { _ = windows.CloseHandle(p.handle) }

// ReadAt implements io.ReaderAt.
func (p *process) ReadAt(data []byte, address int64) (int, error) {
	var n uintptr
	err := windows.ReadProcessMemory(p.handle, uintptr(address), unsafe.SliceData(data), uintptr(len(data)), &n)
	return int(n), err
}

// capture is a snapshot in the making.
type capture struct {
	*snapshot.Snapshot
	process *process
	memory  *memory
	// images holds the base address of each program and DLL.
	images []uint64
}

func (p *process) newCapture() *capture {
	c := &capture{Snapshot: &snapshot.Snapshot{Arch: p.arch, Windows: true, Process: int(p.pid)}, process: p}
	c.memory = &memory{source: p, readable: func(address uint64) bool {
		region := c.RegionAt(address)
		return region != nil && region.Readable
	}}
	c.Memory = c.memory
	c.readMap()
	return c
}

func (c *capture) readMap() {
	const memImage = 0x1000000
	c.Regions, c.images = nil, nil
	var info windows.MemoryBasicInformation
	for next := uint64(0); next == c.Arch.Wrap(next); next = uint64(info.BaseAddress + info.RegionSize) {
		if windows.VirtualQueryEx(c.process.handle, uintptr(next), &info, unsafe.Sizeof(info)) != nil {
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

// addThreads copies the registers of threads that stand still.
func (c *capture) addThreads(tids []uint32) error {
	for _, tid := range tids {
		if thread := readThread(tid, c.Arch); thread != nil {
			c.Threads = append(c.Threads, thread)
		}
	}
	if len(c.Threads) == 0 {
		return errors.New("none of its threads can be read")
	}
	return nil
}

// finish does the rest, which needs nothing to be stopped.
func (c *capture) finish(names map[uint32]string, finder *module.Finder) {
	for _, thread := range c.Threads {
		thread.Name = cmp.Or(threadName(uint32(thread.ID)), names[uint32(thread.ID)])
	}
	c.Program = c.process.programPath()
	for _, base := range c.images {
		path := c.process.imagePath(base)
		if path == "" {
			continue
		}
		main := strings.EqualFold(module.BaseName(path), module.BaseName(c.Program))
		c.Modules = append(c.Modules, finder.WindowsModule(module.LoadedPE{
			Path: path, Base: base, Main: main, Certain: []string{path}, Memory: c.memory.View,
		}))
	}
}

func (p *process) programPath() string {
	name, size := make([]uint16, windows.MAX_LONG_PATH), uint32(windows.MAX_LONG_PATH)
	_ = windows.QueryFullProcessImageName(p.handle, 0, &name[0], &size)
	return windows.UTF16ToString(name)
}

// imagePath returns the file that is mapped at an address. The loader's own list
// would name System32 for a DLL that WOW64 took from SysWOW64.
func (p *process) imagePath(base uint64) string {
	name := make([]uint16, windows.MAX_LONG_PATH)
	_, _, _ = getMappedFileName.Call(uintptr(p.handle), uintptr(base), uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)))
	path := dosPath(windows.UTF16ToString(name))
	// Wine names its 32-bit ntdll.dll that way even here.
	if folder, found := strings.CutSuffix(path, `\system32\ntdll.dll`); found && p.arch == cpu.I386 {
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

// firstOf moves one thread to the front of a list.
func firstOf(tids []uint32, first uint32) []uint32 {
	return slices.Insert(slices.DeleteFunc(tids, func(tid uint32) bool { return tid == first }), 0, first)
}
