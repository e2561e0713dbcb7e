package patch

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// hook is one of the runtime's, in the order of btt_stubs.hooks. At one instruction they run in this order too.
type hook uint8

const (
	enterHook hook = iota
	// argumentsHook takes its place in a function that has hooks.
	argumentsHook
	// returnedHook ends a library call.
	returnedHook
	// resumeHook ends the calls that an exception or a longjmp has skipped.
	resumeHook
	exitHook
	// tailHook is for a jump to another function. It becomes exitHook unless that one's end will be seen.
	tailHook
	// A stub calls these in place of enterHook and exitHook if the point has data.
	enterValuesHook
	exitValuesHook
	hookCount
	// libraryHook begins a library call. To the runtime it is enterHook.
	libraryHook
)

type placedProbe struct {
	instruction int
	hook        hook
}

// findProbes lists where the function begins, ends and resumes.
func (f *function) findProbes() Reason {
	f.probes = append(f.probes, placedProbe{f.entry, enterHook})
	jumpsWithin := false
	for i := range f.instructions {
		in := &f.instructions[i]
		if in.isPad {
			f.resumeAt(i)
		}
		switch {
		case in.unreached:
		case in.Flow == cpu.Returns:
			f.probes = append(f.probes, placedProbe{i, exitHook})
		case in.Flow == cpu.Calls && f.isSetjmp(in.Target):
			f.resumeAt(i + 1)
		case in.Flow != cpu.Jumps || in.target != nowhere:
		case !in.Direct:
			within, ok := f.followJump(i)
			if !ok {
				return OddJumps
			}
			jumpsWithin = jumpsWithin || within
		case f.mayLeave(in):
			f.probes = append(f.probes, placedProbe{i, tailHook})
		default:
			f.inexact = true // It goes on in code that it shares.
		}
	}
	if f.has[taken] && !jumpsWithin {
		return UsedAsData
	}
	if f.Imports != nil {
		f.findLibraryCalls()
	}
	if f.Data != nil && f.own().wanted {
		f.data = f.Data(f.own().function())
	}
	if !f.records(f.own()) {
		f.dropOwnProbes()
	}
	return ""
}

// resumeAt adds a probe at an instruction, or after it if an indirect jump must land there.
func (f *function) resumeAt(i int) {
	if i < len(f.instructions) && f.instructions[i].Landing {
		i++
	}
	if i < len(f.instructions) {
		f.probes = append(f.probes, placedProbe{i, resumeHook})
	}
}

// isSetjmp reports whether a callee, or the slot that holds its address, is one that returns a second time.
func (f *function) isSetjmp(callee uint64) bool {
	return callee != 0 && f.pieceAt(callee) == nowhere && f.returnsTwice.Get(callee, func(callee uint64) bool {
		name, _ := f.image.Import(callee)
		return strings.HasSuffix(name, "setjmp") || name == "vfork"
	})
}

// mayLeave reports whether the function may have given up its frame by an instruction.
func (f *function) mayLeave(in *instruction) bool {
	r, ok := f.image.Rule(in.Address)
	return !ok || f.isFrameless(&r)
}

// placeProbes moves the instructions that have probes, the most needed first, and drops the probes that find no room.
func (f *function) placeProbes() Reason {
	hasEntry := len(f.probes) > 0 && f.probes[0].hook <= argumentsHook
	if hasEntry && !f.try(withIslands, func() bool { return f.moveSources(f.entry) && f.move(f.entry) }) {
		return TooShort
	}
	for _, effort := range [...]effort{withJumps, withIslands} {
		for _, p := range f.probes {
			if p.hook >= exitHook || p.hook == returnedHook {
				f.try(effort, func() bool { return f.move(p.instruction) })
			}
		}
	}
	for _, p := range f.probes {
		if p.hook == resumeHook {
			f.try(withJumps, func() bool { return f.move(p.instruction) })
		}
	}
	f.probes = slices.DeleteFunc(f.probes, func(p placedProbe) bool {
		stays := !f.instructions[p.instruction].moved
		if stays && (p.hook == exitHook || p.hook == tailHook) {
			f.inexact, f.lacksRoom = true, true
		}
		return stays
	})
	return ""
}
