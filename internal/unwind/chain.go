package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
)

// mostGuesses bounds the frame pointers that one recovery tries for frames of no fixed size.
const mostGuesses = 1 << 20

// position is a frame, as far as a chain is concerned.
type position struct {
	site *site
	sp   uint64
}

func positionOf(frame *Frame) position { return position{frame.site, frame.SP} }

// chain is what came of following verified steps up from a frame.
type chain struct {
	// end is Complete at a root, and Damaged at a step that fails.
	end End
	// steps counts the steps that held, and proofs those that were certain.
	steps, proofs int32
	// first is the first step's link, and next is where that step leads.
	first link
	next  position
}

// verify follows a frame's callers for as long as each step holds. It keeps what
// it learns of every frame on the way, so that all chains together take linear time.
func (r *recovery) verify(frame Frame) chain {
	type visit struct {
		position
		link link
	}
	start := positionOf(&frame)
	var visits []visit
	frame.State = new(*frame.State)
	rest, known := r.chains[start]
	for switches := 0; !known; {
		here := positionOf(&frame)
		caller, strength, end := r.checkedCaller(&frame)
		if end == "" && caller.SP <= here.sp {
			if switches++; switches > maxSwitches || !caller.site.trampoline && !here.site.trampoline && here.site.pc.IsReturn() {
				end = Damaged
			}
		}
		if end == "" && !r.fitFramePointer(&caller) {
			end = Damaged
		}
		if end != "" {
			rest = chain{end: end}
			r.chains[here] = rest
			break
		}
		visits, frame = append(visits, visit{here, strength}), caller
		rest, known = r.chains[positionOf(&frame)]
	}
	for i, next := len(visits)-1, positionOf(&frame); i >= 0; i-- {
		rest.steps, rest.first, rest.next = rest.steps+1, visits[i].link, next
		if rest.first == certain {
			rest.proofs++
		}
		next = visits[i].position
		r.chains[next] = rest
	}
	return r.chains[start]
}

// checkedCaller is callerOf, but it trusts no frame pointer that it can do
// without, and takes no step whose call cannot have led to the frame.
func (r *recovery) checkedCaller(frame *Frame) (Frame, link, End) {
	r.doubtGeneratedCode(frame)
	r.fitFramePointer(frame)
	caller, end := r.callerOf(frame)
	strength := broken
	if end == "" {
		if strength = r.linkOf(caller.site, frame.site); strength == broken {
			end = Damaged
		}
	}
	if end == "" || end == Complete || frame.site.method == "" || frame.site.trampoline {
		return caller, strength, end
	}
	if _, sized := r.frameSize(frame.site); !sized {
		if guessed, strength := r.guessFramePointer(frame); strength != broken {
			return guessed, strength, ""
		}
		if end == NoUnwindInfo && len(r.snapshot.Memory.View(frame.SP)) == 0 {
			end = r.whyUnreadable(frame, frame.SP)
		} else if end == NoUnwindInfo {
			end = Damaged
		}
	}
	return caller, strength, end
}

// fitFramePointer sets the register that a frame's CFA is counted from to what the
// frame's size says that it must be. It reports false if it was something else.
func (r *recovery) fitFramePointer(frame *Frame) bool {
	cfa := frame.site.rule.CFA
	if cfa.Expression != nil || cfa.Register == r.arch.SP || frame.site.method == FramePointer {
		return true
	}
	size, sized := r.frameSize(frame.site)
	if !sized {
		return true
	}
	want := r.arch.Wrap(frame.SP + size - uint64(cfa.Offset))
	got, known := frame.State.Registers.Get(cfa.Register)
	frame.State.Registers.Put(cfa.Register, want)
	return !known || got == want
}

// guessFramePointer steps from a frame of no fixed size whose frame pointer is
// lost, by trying each place up the stack until one leads to the root.
func (r *recovery) guessFramePointer(frame *Frame) (Frame, link) {
	const (
		reach      = 256 << 10
		mostNested = 4
	)
	if r.nesting == mostNested {
		return Frame{}, broken
	}
	r.nesting++
	defer func() { r.nesting-- }()
	register, word := frame.site.rule.CFA.Register, uint64(r.arch.PointerSize)
	if frame.site.rule.CFA.Expression != nil {
		register = r.framePointer(frame)
	}
	trial, first, last := *frame, frame.SP, min(frame.SP+reach, r.stackTop(frame.SP))
	if !frame.site.checkable && r.arch.CallPushes() {
		// With no calls to check, any stale record would pass. Only the one that a callee saved counts.
		saved, _ := r.snapshot.Pointer(frame.SP - 2*word)
		first, last = max(first, saved), min(last, saved+word)
	}
	for fp := first; fp < last && r.guesses < mostGuesses; fp += word {
		r.guesses++
		trial.State = &State{Registers: frame.State.Registers}
		trial.State.Registers.Put(register, fp)
		caller, end := r.callerOf(&trial)
		if end != "" || caller.SP <= frame.SP {
			continue
		}
		strength := r.linkOf(caller.site, frame.site)
		// An earlier call of the same function may have left its return address in what is now the variable part.
		mayBeStale := strength == possible && r.functionOf(frame.site) != nil && r.functionOf(caller.site) == r.functionOf(frame.site)
		if strength != broken && !mayBeStale && r.fitFramePointer(&caller) && r.isSound(&caller, strength) {
			*frame.State = *trial.State
			return caller, strength
		}
	}
	return Frame{}, broken
}

// isSound reports whether the chain from a frame reaches the root, or has been
// proved step by step for as far as it can be read at all.
func (r *recovery) isSound(frame *Frame, first link) bool {
	c := r.verify(*frame)
	return c.end == Complete || c.end != Damaged && (first == certain || c.proofs > 0)
}

// stackTop returns the end of the memory that a stack pointer is in.
func (w *Walker) stackTop(sp uint64) uint64 {
	if region := w.snapshot.RegionAt(sp); region != nil {
		return region.End
	}
	return sp + uint64(len(w.snapshot.Memory.View(sp)))
}

// bareFrame returns a frame of which only the pc and the stack pointer are known.
func (w *Walker) bareFrame(at position, method Method) Frame {
	var registers cpu.Registers
	registers.Put(w.arch.SP, at.sp)
	return w.newFrame(at.site, &State{Registers: registers}, method)
}
