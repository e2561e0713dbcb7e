package step

import (
	"fmt"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/process"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/source"
)

// Limits on a recording.
const (
	DefaultLimit = 1000
	// maxMisses is how often a call's line may be followed in vain before it is no longer watched.
	maxMisses = 16
)

// Options says what to follow.
type Options struct {
	Function string
	// Limit is the most steps to take.
	Limit int
	// Into follows the calls of the program's own functions too.
	Into bool
	ATT  bool
	// Full shortens no name.
	Full    bool
	Sources source.Files
	// Recorded is given the walk as soon as it is whole.
	Recorded func(*Walk)
}

// Recorder guides a program to the first call of a function, and through it.
//
// It cannot know which line will make that call, so it follows each one that
// might, and throws away those that lead elsewhere.
type Recorder struct {
	Options
	names        names.Shortener
	instructions map[codeAddress]*instruction
	targets      map[*module.Image]target
	sites        map[*module.Image][]site
	// watched maps each process's breakpoints to their sites. That of an entry is nil.
	watched map[uint64]*watch
	// attempts holds what each thread has done since it came to a site.
	attempts map[int]*attempt
	// chosen is the attempt that reached the function.
	chosen         *attempt
	found, inlined bool
	done           bool
}

// watch is a site in a process.
type watch struct {
	site
	misses int
}

// NewRecorder returns a recorder, which is a process.Guide.
func NewRecorder(options Options) *Recorder {
	return &Recorder{
		Options: options, names: names.Shortener{Full: options.Full}, instructions: map[codeAddress]*instruction{},
		targets: map[*module.Image]target{}, sites: map[*module.Image][]site{},
		watched: map[uint64]*watch{}, attempts: map[int]*attempt{},
	}
}

// Breakpoints implements process.Guide.
func (r *Recorder) Breakpoints(s *snapshot.Snapshot) (addresses []uint64) {
	main := slices.IndexFunc(s.Modules, func(m *module.Module) bool { return m.Main })
	if r.chosen != nil || main < 0 {
		return nil
	}
	program := s.Modules[main]
	owner, t := r.findOwner(s, program)
	if owner == nil {
		return nil
	}
	r.found = true
	for _, m := range slices.Compact([]*module.Module{program, owner}) {
		for _, site := range r.sitesIn(m.Image(), owner.Image(), t) {
			w := &watch{site: site}
			w.call, w.leadIn = site.call+m.Bias, nil
			for _, address := range site.leadIn {
				w.leadIn, r.watched[address+m.Bias] = append(w.leadIn, address+m.Bias), w
			}
			addresses = append(addresses, w.leadIn...)
		}
	}
	for _, entry := range t.entries {
		r.watched[entry+owner.Bias], addresses = nil, append(addresses, entry+owner.Bias)
	}
	return addresses
}

// findOwner returns the module that has the function: the program, if it does.
func (r *Recorder) findOwner(s *snapshot.Snapshot, program *module.Module) (*module.Module, target) {
	for _, m := range slices.Concat([]*module.Module{program}, s.Modules) {
		// glibc's loader and the vdso have their own copies of some of the C library's functions.
		if m.Image().Format != module.ELF || module.IsLoader(m.Path) || module.IsVDSO(m.Path) {
			continue
		}
		t, known := r.targets[m.Image()]
		if !known {
			t = findTarget(m.Image(), r.Function, m.Main)
			r.targets[m.Image()] = t
		}
		if t.found() {
			return m, t
		}
		if r.inlined = r.inlined || t.inlined; t.inlined && m.Main {
			break
		}
	}
	return nil, target{}
}

func (r *Recorder) sitesIn(image, owner *module.Image, t target) []site {
	sites, known := r.sites[image]
	if !known {
		var entries []uint64
		if image == owner {
			entries = t.entries
		}
		sites = findSites(image, entries, t.names, slices.ContainsFunc(t.entries, owner.Code().AddressTaken))
		r.sites[image] = sites
	}
	return sites
}

// Stopped implements process.Guide.
func (r *Recorder) Stopped(s *snapshot.Snapshot, moved bool) process.Move {
	thread := s.Threads[0]
	a, pc := r.attempts[thread.ID], thread.Registers.Value(s.Arch.PC)
	w, isWatched := r.watched[pc]
	switch {
	case r.chosen != nil && (a != r.chosen || !moved):
		return process.Move{}
	case a == nil || !moved:
		if !isWatched || (w == nil || pc != w.leadIn[0]) && r.isOvertaking(thread.ID) {
			return process.Move{}
		}
		a = &attempt{watch: w, call: &call{}}
		r.attempts[thread.ID] = a
	}
	isEntry := r.chosen == nil && isWatched && w == nil
	if a.crossing != nil && !isEntry {
		if move, unseen := r.cross(s, a); unseen {
			a.stepping = move.Step
			return move
		}
	}
	var drop []uint64
	switch {
	case r.chosen != nil:
	case isEntry, a.watch != nil && a.imported && len(a.moments) > 0 && a.last().pc == a.site.call && pc != a.site.call:
		r.chosen, a.crossing = a, nil
		a.enter(&call{caller: a.call, depth: 1, entered: len(a.moments), returnSlot: thread.Registers.Value(s.Arch.SP)})
		a.call.begin(s)
		drop = slices.Collect(maps.Keys(r.watched))
	case !isWatched || len(a.moments) > 4*maxLeadIn:
		delete(r.attempts, thread.ID)
		if a.misses++; a.misses >= maxMisses {
			return process.Move{Drop: a.leadIn}
		}
		return process.Move{}
	case !slices.Contains(a.leadIn, pc) || slices.Contains(w.leadIn, a.site.call) && w.call == pc:
		a.watch = w // the line has another call
	}
	move := r.record(s, a)
	move.Drop, a.stepping = drop, move.Step
	return move
}

// isOvertaking reports whether another thread is taking a step, for which a breakpoint that this one needed may have been lifted.
func (r *Recorder) isOvertaking(thread int) bool {
	for id, a := range r.attempts {
		if id != thread && a.stepping {
			return true
		}
	}
	return false
}

// record adds the present moment to an attempt, and returns the move to the next.
func (r *Recorder) record(s *snapshot.Snapshot, a *attempt) process.Move {
	registers := &s.Threads[0].Registers
	a.leave(registers.Value(s.Arch.SP))
	if a.land(registers.Value(s.Arch.PC)) && a.call.depth == 0 {
		r.finish(Exited)
		return process.Move{Done: true}
	}
	if a.isInStub() && isBinding(s) {
		return pastBinding(s)
	}
	// A signal may stop a thread before the instruction has run.
	if len(a.moments) == 0 || a.last().registers != *registers {
		a.add(r.newView(s, a.call.depth))
	}
	switch now := a.last(); {
	case a == r.chosen && a.isOver(s):
		r.finish(Returned)
		return process.Move{Done: true}
	case a == r.chosen && len(a.moments) > r.Limit:
		r.finish(Limit)
		return process.Move{Done: true}
	case now.flow == cpu.Syscall, now.repeats():
		return process.Move{Until: []uint64{now.next}}
	case a == r.chosen || !r.isSiteCall(now.pc):
		a.crossing = crossingFrom(s, now)
	}
	return process.Move{Step: true}
}

func (r *Recorder) isSiteCall(pc uint64) bool {
	return r.watched[pc] != nil && r.watched[pc].call == pc
}

// Crashed ends the recording, if a process crashes in the middle of the call.
func (r *Recorder) Crashed(s *snapshot.Snapshot) {
	if r.chosen != nil && r.chosen.last().process == s.Process {
		r.finish(Crashed)
	}
}

// Close ends the recording once the program has ended. It fails if there was no such function.
func (r *Recorder) Close(program string) error {
	switch {
	case r.chosen != nil:
		r.finish(Exited)
	case r.found:
		r.finish(NeverCalled)
	case r.inlined:
		return fmt.Errorf("%s is inlined wherever %s calls it, so there is no call to step through; build with -O0 or -fno-inline", r.Function, program)
	default:
		return fmt.Errorf("%s and its libraries have no function %s; check the name, and build with -g", program, r.Function)
	}
	return nil
}

func (r *Recorder) finish(end End) {
	if !r.done {
		r.done = true
		r.Recorded(r.build(end))
	}
}
