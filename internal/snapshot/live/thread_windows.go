package live

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// contextKind is one CPU's CONTEXT structure. See <winnt.h>.
type contextKind struct {
	get, set *windows.LazyProc
	// flags asks for the control, integer and vector registers.
	flags               uint32
	size, flagsAt, pcAt int
}

func contextKindOf(arch *cpu.Arch) contextKind {
	if arch == cpu.I386 {
		return contextKind{wow64GetThreadContext, wow64SetThreadContext, 0x10023, 716, 0, 184}
	}
	return contextKind{getThreadContext, setThreadContext, 0x10000b, 1232, 48, 248}
}

// withThread calls use with a thread's handle, unless it has ended.
func withThread(tid uint32, use func(windows.Handle)) {
	const access = windows.THREAD_GET_CONTEXT | windows.THREAD_SET_CONTEXT | windows.THREAD_SUSPEND_RESUME | windows.THREAD_QUERY_INFORMATION
	if handle, err := windows.OpenThread(access, false, tid); err == nil {
		use(handle)
		_ = windows.CloseHandle(handle)
	}
}

// read returns the context of a thread that stands still, or nil.
func (k contextKind) read(thread windows.Handle) []byte {
	// Go aligns a block of this size to the 16 bytes that the structure needs.
	context := make([]byte, 2048)[:k.size]
	binary.LittleEndian.PutUint32(context[k.flagsAt:], k.flags)
	if outcome(k.get.Call(uintptr(thread), uintptr(unsafe.Pointer(&context[0])))) != nil {
		return nil
	}
	return context
}

func readThread(tid uint32, arch *cpu.Arch) (thread *snapshot.Thread) {
	withThread(tid, func(handle windows.Handle) {
		thread = snapshot.ThreadFromContext(arch, int(tid), contextKindOf(arch).read(handle))
	})
	return thread
}

func setPC(tid uint32, arch *cpu.Arch, pc uint64) {
	withThread(tid, func(handle windows.Handle) {
		kind := contextKindOf(arch)
		if context := kind.read(handle); context != nil {
			copy(context[kind.pcAt:], binary.LittleEndian.AppendUint64(nil, pc)[:arch.PointerSize])
			_, _, _ = kind.set.Call(uintptr(handle), uintptr(unsafe.Pointer(&context[0])))
		}
	})
}

// threadName returns what SetThreadDescription was given, where Windows has that.
func threadName(tid uint32) (name string) {
	withThread(tid, func(handle windows.Handle) {
		var text *uint16
		if getThreadDescription.Find() != nil {
			return
		}
		if result, _, _ := getThreadDescription.Call(uintptr(handle), uintptr(unsafe.Pointer(&text))); int32(result) >= 0 {
			name = windows.UTF16PtrToString(text)
			_, _ = windows.LocalFree(windows.Handle(unsafe.Pointer(text)))
		}
	})
	return name
}

// listThreads returns the threads of a process, the oldest first.
func listThreads(pid uint32) []uint32 {
	list, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return nil
	}
	defer windows.Close(list)
	var tids []uint32
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(list, &entry); err == nil; err = windows.Thread32Next(list, &entry) {
		if entry.OwnerProcessID == pid {
			tids = append(tids, entry.ThreadID)
		}
	}
	return tids
}
