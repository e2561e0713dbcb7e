package record

import (
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// The layout of the shared memory; runtime/src/trace/recorder.c is the other side.
const (
	protocol     = 1
	chunkSize    = 32 << 10
	statesOffset = 4096
	chunksOffset = 64 << 10
	// chunkCount bounds the threads that record at once. Only the chunks in use take memory.
	chunkCount = 8192 >> (3 * (64 - bits.UintSize) / 32)
	// ownChunks are in the arena itself, which every program maps. The rest are in the annex.
	ownChunks = 256

	heldByWriter   = 1
	heldByRecorder = 2

	shmNoReserve = 0o10000
	futexWait    = 0
	futexWake    = 1
)

// control follows the copy of a file's header that starts the arena.
type control struct {
	protocol, chunks, paused, lifelineID uint32
	wakeup, backlog, asked, answered     atomic.Uint32
	pidNamespace                         atomic.Uint32
	annexID, annexChunks                 uint32
	starved                              atomic.Uint32
	patching, selecting                  uint32
	watching                             atomic.Uint32
	requests                             [16]atomic.Uint32
	couldNotRead                         atomic.Uint32
}

// arena is the memory that we share with the programs.
type arena struct {
	*control
	id int
	// lifeline is a segment that only we attach. Programs see our death by its end.
	memory, annex, lifeline []byte
	states                  *[chunkCount]atomic.Uint32
}

func newArena(paused bool) (*arena, error) {
	life, lifeline, err := newSegment(1)
	if err != nil {
		return nil, err
	}
	id, memory, err := newSegment(chunksOffset + ownChunks*chunkSize)
	if err != nil {
		return nil, errors.Join(err, unix.SysvShmDetach(lifeline))
	}
	a := &arena{
		control: (*control)(unsafe.Pointer(&memory[tracefile.BlockSize])), id: id, memory: memory, lifeline: lifeline,
		states: (*[chunkCount]atomic.Uint32)(unsafe.Pointer(&memory[statesOffset])),
	}
	copy(memory, tracefile.Header{}.Bytes())
	a.protocol, a.chunks, a.lifelineID = protocol, ownChunks, uint32(life)
	// Without room for the annex, fewer threads can record at once.
	if annexID, annex, err := newSegment((chunkCount - ownChunks) * chunkSize); err == nil {
		a.annex, a.annexID, a.annexChunks = annex, uint32(annexID), chunkCount-ownChunks
	}
	if paused {
		a.paused = 1
	}
	var namespace unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &namespace) // With no namespaces, any ID will do.
	a.pidNamespace.Store(max(uint32(namespace.Ino), 1))
	return a, nil
}

// newSegment returns shared memory that ends with its last user. Linux lets others attach it until then.
func newSegment(size int) (int, []byte, error) {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, size, unix.IPC_CREAT|shmNoReserve|0o600)
	if err != nil {
		return 0, nil, fmt.Errorf("cannot get System V shared memory to record in (%w); link the runtime and set BACKTRAIL_TRACE instead", err)
	}
	memory, err := unix.SysvShmAttach(id, 0, 0)
	_, removeErr := unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	if err = errors.Join(err, removeErr); err != nil {
		return 0, nil, fmt.Errorf("cannot attach shared memory to record in: %w", err)
	}
	return id, memory, nil
}

func (a *arena) close() error {
	err := errors.Join(unix.SysvShmDetach(a.lifeline), unix.SysvShmDetach(a.memory))
	if a.annex != nil {
		err = errors.Join(err, unix.SysvShmDetach(a.annex))
	}
	return err
}

func (a *arena) chunk(index int) []byte {
	if index < ownChunks {
		return a.memory[chunksOffset+index*chunkSize:][:chunkSize]
	}
	return a.annex[(index-ownChunks)*chunkSize:][:chunkSize]
}

// header returns the flags and the count of lost calls that the programs have set.
func (a *arena) header() tracefile.Header {
	header, _ := tracefile.ParseHeader(a.memory)
	return header
}

// users returns how many other processes have the arena.
func (a *arena) users() int {
	var status unix.SysvShmDesc
	if _, err := unix.SysvShmCtl(a.id, unix.IPC_STAT, &status); err != nil {
		return 0
	}
	return int(status.Nattch) - 1
}

// heldChunk is a chunk as it was at one moment.
type heldChunk struct {
	tracefile.Chunk
	index    int
	contents []byte
}

// held appends the chunks that are ours to read.
func (a *arena) held(chunks []heldChunk) []heldChunk {
	for i := range ownChunks + len(a.annex)/chunkSize {
		if a.states[i].Load()&heldByRecorder == 0 {
			continue
		}
		memory := a.chunk(i)
		var header [tracefile.ChunkHeaderSize]byte
		copy(header[:], memory)
		// In this order, a count that an interrupted hook raised after the seal is never used.
		for _, offset := range [...]int{tracefile.UsedOffset, tracefile.SealedOffset} {
			*(*uint32)(unsafe.Pointer(&header[offset])) = atomic.LoadUint32((*uint32)(unsafe.Pointer(&memory[offset])))
		}
		chunk, err := tracefile.ParseChunk(header[:])
		if err != nil || chunk.Size != chunkSize {
			chunk = tracefile.Chunk{Sealed: true} // The program wrote over it.
		}
		chunks = append(chunks, heldChunk{chunk, i, memory[tracefile.ChunkHeaderSize:][:chunk.Length]})
	}
	return chunks
}

// release gives a chunk back, on behalf of its writer too if that is dead.
func (a *arena) release(chunk heldChunk, dead bool) {
	if chunk.Sealed {
		a.backlog.Add(^uint32(0))
	}
	if dead {
		a.states[chunk.index].And(^uint32(heldByRecorder | heldByWriter))
	} else {
		a.states[chunk.index].And(^uint32(heldByRecorder))
	}
}

// sleep waits until someone wakes us, or for a while.
func (a *arena) sleep(most time.Duration) {
	timeout := unix.NsecToTimespec(most.Nanoseconds())
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&a.wakeup)), futexWait, 0, uintptr(unsafe.Pointer(&timeout)), 0, 0)
	a.wakeup.Store(0)
}

func (a *arena) wake() {
	a.wakeup.Store(1)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&a.wakeup)), futexWake, 1)
}
