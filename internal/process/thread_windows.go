package process

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/live"
)

// withThread calls use with a thread's handle, unless it has ended.
func withThread(tid uint32, use func(windows.Handle)) {
	const access = windows.THREAD_GET_CONTEXT | windows.THREAD_SET_CONTEXT | windows.THREAD_SUSPEND_RESUME | windows.THREAD_QUERY_INFORMATION
	if handle, err := windows.OpenThread(access, false, tid); err == nil {
		use(handle)
		_ = windows.CloseHandle(handle)
	}
}

// readContext returns the CONTEXT of a thread that stands still, or nil. See <winnt.h>.
func readContext(p *live.Process, thread windows.Handle) []byte {
	// Go aligns a block of this size to the 16 bytes that the structure needs.
	context, get := make([]byte, 2048)[:p.Arch.Tracing.ContextSize], getThreadContext
	if p.WOW64 {
		get = wow64GetThreadContext
	}
	binary.NativeEndian.PutUint32(context[p.Arch.Minidump.Layout(context).ContentsAt:], p.Arch.Tracing.ContextFlags)
	if outcome(get.Call(uintptr(thread), uintptr(unsafe.Pointer(&context[0])))) != nil {
		return nil
	}
	return context
}

// addThreads copies the registers of threads that stand still.
func addThreads(c *live.Capture, p *live.Process, tids []uint32) error {
	for _, tid := range tids {
		withThread(tid, func(handle windows.Handle) {
			if thread := snapshot.ThreadFromContext(p.Arch, int(tid), readContext(p, handle)); thread != nil {
				thread.Pointer = tebOf(handle)
				c.Threads = append(c.Threads, thread)
			}
		})
	}
	if len(c.Threads) == 0 {
		return errors.New("none of its threads can be read")
	}
	c.HasEveryThread = len(c.Threads) == len(tids)
	return nil
}

// tebOf returns the address of a thread's environment block, or zero.
func tebOf(thread windows.Handle) uint64 {
	// This is THREAD_BASIC_INFORMATION, whose class is 0.
	var basic struct {
		_   int32
		teb uintptr
		_   [3]uintptr
		_   [2]int32
	}
	_, _, _ = queryThread.Call(uintptr(thread), 0, uintptr(unsafe.Pointer(&basic)), unsafe.Sizeof(basic), 0)
	return uint64(basic.teb)
}

func setPC(p *live.Process, tid uint32, pc uint64) {
	withThread(tid, func(handle windows.Handle) {
		context, set := readContext(p, handle), setThreadContext
		if context == nil {
			return
		}
		if p.WOW64 {
			set = wow64SetThreadContext
		}
		layout, size := p.Arch.Minidump.Layout(context), p.Arch.PointerSize
		copy(context[int(layout.GeneralAt)+size*slices.Index(layout.General, p.Arch.PC):], binary.NativeEndian.AppendUint64(nil, pc)[:size])
		_, _, _ = set.Call(uintptr(handle), uintptr(unsafe.Pointer(&context[0])))
	})
}

// nameThreads takes each thread's name from Windows, or else from those that were given to a debugger.
func nameThreads(c *live.Capture, given map[uint32]string) {
	for _, thread := range c.Threads {
		thread.Name = cmp.Or(threadName(uint32(thread.ID)), given[uint32(thread.ID)])
	}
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

// firstOf moves one thread to the front of a list.
func firstOf(tids []uint32, first uint32) []uint32 {
	return slices.Insert(slices.DeleteFunc(tids, func(tid uint32) bool { return tid == first }), 0, first)
}
