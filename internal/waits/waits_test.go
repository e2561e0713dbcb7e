package waits

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

const firstID, firstLock, lockSpacing = 5000, 0x10000, 64

// bank is a process in which thread i holds lock i.
type bank struct {
	snapshot.Snapshot
	locks []byte
}

// newBank has each thread wait for the lock that a list gives, or run if that is nobody's.
func newBank(wanted ...int) *bank {
	b := &bank{locks: make([]byte, lockSpacing*(len(wanted)+2))}
	b.Arch, b.Process, b.HasEveryThread = x86.AMD64, firstID, true
	b.Memory = snapshot.Blocks{{Address: firstLock - lockSpacing, Data: b.locks}}
	for i, lock := range wanted {
		for j, word := range []uint32{contended, 0, uint32(firstID + i), 1} {
			binary.LittleEndian.PutUint32(b.lock(i)[4*j:], word)
		}
		task := snapshot.Task{InnerID: firstID + i, Awake: lock == nobody}
		if lock != nobody {
			task.Asleep = &snapshot.Call{Name: "futex", Arguments: [6]uint64{uint64(firstLock + lockSpacing*lock), futexWait | futexPrivate, contended}}
		}
		b.Threads = append(b.Threads, &snapshot.Thread{ID: firstID + i, Task: task})
	}
	return b
}

func (b *bank) lock(i int) []byte { return b.locks[lockSpacing*(i+1):][:40] }

func (b *bank) waits() *Process {
	stacks := make([]unwind.Stack, len(b.Threads))
	for i, thread := range b.Threads {
		stacks[i].Thread = thread
	}
	return Of(&b.Snapshot, stacks)
}

func TestDeadlockedThreadsAreThoseThatWaitForThemselves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		wanted := make([]int, 1+random.IntN(12))
		for i := range wanted {
			wanted[i] = random.IntN(len(wanted)+1) - 1
		}
		b := newBank(wanted...)
		if timed := random.IntN(len(wanted)); wanted[timed] != nobody {
			b.Threads[timed].Task.Asleep.Arguments[3], wanted[timed] = firstLock, nobody
		}
		var want []int
		for start := range wanted {
			at := wanted[start]
			for steps := 0; at != nobody && at != start && steps < len(wanted); steps++ {
				at = wanted[at]
			}
			if at == start {
				want = append(want, start)
			}
		}
		if got := b.waits().Cycles; !slices.Equal(slices.Sorted(slices.Values(slices.Concat(got...))), want) {
			t.Fatalf("waits for %v give the cycles %v, want the threads %v", wanted, got, want)
		}
	}
}

func TestScrambledLockGivesNoFinding(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for round := range 20_000 {
		b := newBank(1, 0)
		// One field is enough, whichever it is.
		scrambled := b.lock(0)
		if field := round % 6; field < 5 {
			scrambled = scrambled[4*field:][:4]
		}
		_, _ = random.Read(scrambled)
		// One word in a thousand would be a possible ID.
		scrambled[3] |= 0x10
		if p := b.waits(); len(p.Cycles) > 0 || p.Threads[1].Owner != 0 {
			t.Fatalf("the lock % x gives %+v", b.lock(0), p)
		}
	}
}

func TestCycleOfDifferentMomentsIsDropped(t *testing.T) {
	b, later := newBank(1, 0, 3, 2), newBank(1, 0, 3, 2)
	clear(later.lock(0))
	b.Live.Recheck = func(_ []*snapshot.Thread, holds func(snapshot.Memory) bool) bool { return holds(later.Memory) }
	if p := b.waits(); len(p.Cycles) != 1 || !slices.Equal(p.Cycles[0], []int{2, 3}) || p.Threads[1].Owner != 0 {
		t.Errorf("the result is %+v", p)
	}
}

func TestOwnerThatIsNotListed(t *testing.T) {
	for _, c := range []struct {
		owner                          uint32
		hasEveryThread, exited, others bool
	}{{firstID + 9, true, true, false}, {firstID - 9, true, false, true}, {firstID + 9, false, false, false}} {
		b := newBank(0)
		b.HasEveryThread = c.hasEveryThread
		binary.LittleEndian.PutUint32(b.lock(0)[8:], c.owner)
		if got := b.waits().Threads[0]; got.OwnerExited != c.exited || got.OwnerElsewhere != c.others {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}

func TestOwnerThatExitedAfterIDsWrappedAround(t *testing.T) {
	b := newBank(nobody, 0)
	b.Threads[1].ID, b.Threads[1].Task.InnerID = 301, 301
	binary.LittleEndian.PutUint32(b.lock(0)[8:], 300)
	if got := b.waits().Threads[1]; !got.OwnerExited || got.OwnerElsewhere {
		t.Errorf("the wait is %+v", got)
	}
}

func FuzzOf(f *testing.F) {
	for call := range x86.AMD64.Tracing.CallNames {
		f.Add(uint16(call), uint64(futexWaitBitset), uint64(3), uint64(0), []byte{3, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 1})
	}
	f.Fuzz(func(t *testing.T, call uint16, second, third, fourth uint64, memory []byte) {
		b := newBank(1, 0)
		copy(b.locks[lockSpacing-8:], memory)
		*b.Threads[1].Task.Asleep = snapshot.Call{Name: b.Arch.Tracing.CallName(int64(call)), Arguments: [6]uint64{firstLock, second, third, fourth}}
		for _, cycle := range b.waits().Cycles {
			if len(cycle) > len(b.Threads) {
				t.Errorf("a cycle is %v", cycle)
			}
		}
	})
}
