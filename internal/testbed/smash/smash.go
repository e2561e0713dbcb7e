// Package smash measures stack recovery. It overwrites stretches of real stacks,
// and compares what is then reported with the undamaged stack.
package smash

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Trial is one stretch of one stack, and what to overwrite it with.
type Trial struct {
	snapshot.Block
	// Truth is the undamaged stack, without tail calls.
	Truth []unwind.Frame
}

// Frames returns the frames of a stack that have a place on it.
func Frames(stack *unwind.Stack) []unwind.Frame {
	return slices.DeleteFunc(slices.Clone(stack.Frames), func(f unwind.Frame) bool { return f.FoundBy == unwind.TailCall })
}

// NewTrial picks a stretch that covers a return address, reaches up to 64 bytes
// below it and up to 1 KiB above, and spares the three outermost frames. It fills
// it with text, zeros or random bytes. The stack must have six frames.
func NewTrial(rng *rand.Rand, truth []unwind.Frame) Trial {
	const spared = 3
	hit := 1 + rng.IntN(len(truth)-spared-2)
	slot := truth[hit].State.ReturnSlot
	start := max(slot-uint64(rng.IntN(64)), truth[0].SP)
	end := min(slot+1+uint64(rng.IntN(1<<(3+rng.IntN(8)))), truth[len(truth)-spared-1].State.ReturnSlot)
	data := make([]byte, max(end, slot+1)-start)
	const text = "GET /index.html HTTP/1.1\r\nHost: example.org\r\n"
	switch rng.IntN(3) {
	case 0:
		for i := range data {
			data[i] = text[i%len(text)]
		}
	case 1:
		for i := range data {
			data[i] = byte(rng.Uint32())
		}
	}
	return Trial{snapshot.Block{Address: start, Data: data}, truth}
}

// overlay is memory with one block written over it.
type overlay struct {
	snapshot.Memory
	snapshot.Block
}

func (o overlay) View(address uint64) []byte {
	if address-o.Address < uint64(len(o.Data)) {
		return o.Data[address-o.Address:]
	}
	data := o.Memory.View(address)
	if address < o.Address {
		return data[:min(uint64(len(data)), o.Address-address)]
	}
	return data
}

// Walk returns the frames of a thread as they are found in the damaged stack.
func (t *Trial) Walk(s *snapshot.Snapshot, thread *snapshot.Thread) []unwind.Frame {
	damaged := *s
	damaged.Memory = overlay{s.Memory, t.Block}
	return Frames(new(recovery.NewWalker(&damaged).Walk(thread)))
}

// Score counts frames over some trials.
type Score struct {
	// Survivors are the callers above the damage whose return address is intact.
	Survivors, Recovered int
	// Shown are all the frames reported, and False those that were not on the stack.
	Shown, False int
}

// Add adds another score.
func (s *Score) Add(other Score) {
	s.Survivors, s.Recovered = s.Survivors+other.Survivors, s.Recovered+other.Recovered
	s.Shown, s.False = s.Shown+other.Shown, s.False+other.False
}

// RecoveredPercent returns the share of the survivors that were reported.
func (s Score) RecoveredPercent() float64 {
	return 100 * float64(s.Recovered) / float64(max(s.Survivors, 1))
}

// FalsePercent returns the share of the reported frames that were false.
func (s Score) FalsePercent() float64 { return 100 * float64(s.False) / float64(max(s.Shown, 1)) }

func (s Score) String() string {
	return fmt.Sprintf("%.1f%% of %d recovered, %.2f%% of %d false", s.RecoveredPercent(), s.Survivors, s.FalsePercent(), s.Shown)
}

// Score compares reported frames with the truth. A frame is right if it has the pc
// and the stack pointer of a true one or, if only its function is claimed, that
// function and its CFA.
func (t *Trial) Score(shown []unwind.Frame) Score {
	score := Score{Shown: len(shown), False: len(shown)}
	for i := range t.Truth {
		truth := &t.Truth[i]
		found := slices.ContainsFunc(shown, func(f unwind.Frame) bool { return isSame(&f, truth) })
		if found {
			score.False--
		}
		if i > 0 && t.Truth[i-1].State.ReturnSlot >= t.Address+uint64(len(t.Data)) {
			if score.Survivors++; found {
				score.Recovered++
			}
		}
	}
	return score
}

func isSame(shown, truth *unwind.Frame) bool {
	if !shown.Entry {
		return shown.PC.Address() == truth.PC.Address() && shown.SP == truth.SP
	}
	if shown.Module != truth.Module || shown.State.CFA != truth.State.CFA {
		return false
	}
	f, _ := truth.Module.Image().FunctionAround(truth.PC.Less(truth.Module.Bias).Inside())
	return f.Start == shown.Offset() || f.Part
}
