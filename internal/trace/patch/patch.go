// Package patch plans how to make a program that has no hooks call ours, by changing its code in memory.
// docs/internals/patching.md gives the reasons why that is safe.
//
// A piece is a stretch of code that a symbol or an unwind table bounds: a function, or a part that
// the compiler split off one. A probe is a call of a hook just before an instruction, and its point is
// the data that the hook gets. That instruction moves to a stub, with as many neighbours as it takes
// to make room for a door: the jump to the stub from where a moved instruction was. An instruction is
// pinned if something other than its function's own jumps leads to it, so it needs a door if it moves.
// A door with room for only a short jump goes by way of an island, a full jump in spare bytes nearby.
// A function is inexact if it has an exit with no probe, so that its calls may end unseen.
package patch

import (
	"errors"
	"fmt"
	"sort"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/parallel"
)

// Function is one that might be patched.
type Function struct {
	Address uint64
	// Names are all its names, as the linker knows them.
	Names []string
}

// Options say what to patch. Their functions are called from several goroutines.
type Options struct {
	// Wants chooses the functions. If it is nil, all are wanted.
	Wants func(Function) bool
	// AllIfAny plans all the functions if Wants chooses any, for Subset to choose from.
	AllIfAny bool
	// Data, if set, returns what is to follow a function's point.
	Data func(Function) []byte
	// HasHooks means that the wanted functions record their own calls. Those with Data get probes for that alone.
	HasHooks bool
	// Imports, if set, chooses the functions of libraries whose calls are recorded: those from the wanted
	// functions or, if AllCallers is set, from any.
	Imports    func(name string) bool
	AllCallers bool
	// ImportData is Data for such a call, given its address. It must be set if Imports is.
	ImportData func(call uint64, name string) []byte
}

// Reason is why a function was left alone.
type Reason string

// The reasons.
const (
	TooShort   Reason = "too short"
	TooLong    Reason = "too long"
	NoTable    Reason = "no unwind table"
	OddEntry   Reason = "not entered by a call"
	Unreadable Reason = "unknown instructions"
	UsedAsData Reason = "code used as data"
	OddJumps   Reason = "jumps that cannot be followed"
)

// These bound the planner's memory. maxFunctionSize counts a function's parts too.
const maxFunctionSize, maxPieces = 1 << 20, 2_000_000

// ErrOutOfReach is the refusal of a file that, with its stubs, is too large.
var ErrOutOfReach = errors.New("is too large for a jump to reach across")

// Summary says what became of the functions that were wanted.
type Summary struct {
	// Inexact counts those of the Patched that have an exit with no probe.
	Patched, Inexact int
	LeftAlone        map[Reason][]Function
}

// Plan is the changes to one file. It is valid while the file's image is.
type Plan struct {
	Summary Summary

	arch  *cpu.Arch
	image *module.Image
	// stubs are in order of their functions' addresses.
	stubs  []stub
	layout layout
	// low and high bound what the stubs must reach.
	low, high uint64
}

// planner holds what is known of a whole file.
type planner struct {
	Options
	*cpu.Patching
	image      *module.Image
	pieces     []piece
	references []reference
	// blocks holds the first piece to start in each block of code or after it, once all are known.
	blocks []int32
	// needsTables is set if the file's compiler wrote unwind tables, so that code without them is someone else's.
	needsTables bool
	// pointersEndInLibrary is set if a call through a pointer may come to a function that ends by a library call.
	pointersEndInLibrary bool
	// mayBorrow lets a function count on one island that is not its own.
	mayBorrow bool
	// returnsTwice and imports remember which callees do, and are.
	returnsTwice, imports parallel.Memo[uint64, bool]
}

// New plans the patches of an image. The error completes a sentence that starts with the file's name.
func New(image *module.Image, options Options) (*Plan, error) {
	if err := refusal(image); err != nil {
		return nil, err
	}
	p := &planner{Options: options, Patching: image.Arch.Tracing.Patching, image: image}
	plan := newPlan(image)
	if p.findFunctions(); !p.choose() && !p.AllCallers {
		return plan, nil
	}
	if p.AllIfAny {
		p.Wants = nil
		p.choose()
	}
	// The reach is checked again at the end, but a file that is beyond it may take long to read.
	plan.low, plan.high = p.span()
	if err := plan.checkReach(); err != nil {
		return nil, err
	}
	if err := p.fillGaps(); err != nil {
		return nil, err
	}
	if len(p.pieces) == 0 {
		return plan, nil
	}
	if p.findReferences(); p.Imports != nil {
		p.findTailCallers()
	}
	stubs, reasons := make([]*stub, len(p.pieces)), make([]Reason, len(p.pieces))
	spare := sync.Pool{New: func() any { return p.newFunction() }}
	inBatches(len(p.pieces), func(first, end int) {
		f := spare.Get().(*function)
		defer spare.Put(f)
		for i := first; i < end; i++ {
			if at := &p.pieces[i]; at.wanted || p.Imports != nil && at.hasTable && !at.isData && !at.isPart && !at.isStartUp() {
				stubs[i], reasons[i] = f.plan(i)
			}
		}
	})
	p.borrowIslands(stubs, reasons)
	plan.stubs = make([]stub, 0, len(stubs))
	for i, s := range stubs {
		if s != nil {
			plan.add(s)
		} else if reasons[i] != "" && p.records(&p.pieces[i]) {
			plan.Summary.LeftAlone[reasons[i]] = append(plan.Summary.LeftAlone[reasons[i]], p.pieces[i].function())
		}
	}
	return plan.finish()
}

// span returns the bounds of what the stubs must reach.
func (p *planner) span() (low, high uint64) {
	if !p.ReachesData {
		return p.image.Start, p.image.End
	}
	low = p.image.End
	for _, section := range p.image.Sections {
		if section.Code {
			low, high = min(low, section.Address), max(high, section.Address+section.Size)
		}
	}
	return min(low, high), high
}

func newPlan(image *module.Image) *Plan {
	return &Plan{arch: image.Arch, image: image, Summary: Summary{LeftAlone: map[Reason][]Function{}}}
}

func (p *Plan) finish() (*Plan, error) {
	p.arrange()
	if err := p.checkReach(); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) checkReach() error {
	if reach := p.arch.Tracing.Patching.Reach; p.high-p.low > reach-min(reach, p.Size()) {
		return fmt.Errorf("%w, which is %d MiB", ErrOutOfReach, reach>>20)
	}
	return nil
}

func (p *Plan) add(s *stub) {
	if p.stubs = append(p.stubs, *s); !s.records {
		return
	}
	if p.Summary.Patched++; s.inexact {
		p.Summary.Inexact++
	}
}

// seesEndOf reports whether a function is patched, with a probe at every exit.
func (p *Plan) seesEndOf(function uint64) bool {
	i := sort.Search(len(p.stubs), func(i int) bool { return p.stubs[i].Address >= function })
	return i < len(p.stubs) && p.stubs[i].Address == function && p.stubs[i].records && !p.stubs[i].inexact
}

// Recorded yields the names of the functions whose calls its probes record.
func (p *Plan) Recorded(yield func(string) bool) {
	for _, s := range p.stubs {
		for _, name := range s.Names {
			if s.records && !yield(name) {
				return
			}
		}
	}
}

// records reports whether probes are to record a function's calls.
func (p *planner) records(function *piece) bool { return function.wanted && !p.HasHooks }

// refusal says why no function of an image can be patched, if that is so.
func refusal(image *module.Image) error {
	if image.Arch == nil || image.Arch.Tracing.Patching == nil {
		return errors.New("is not for x86-64 or AArch64")
	}
	file, err := elf.Parse(image.Contents)
	switch {
	case err != nil || len(image.Sections) == 0:
		return errors.New("has no section headers")
	case image.Has(".go.buildinfo") || image.Has(".gopclntab"):
		return errors.New("is written in Go, whose stacks move")
	case len(image.Symbols().Named("__morestack")) > 0:
		return errors.New("was built with -fsplit-stack")
	case len(image.Symbols().Named("__sanitizer_print_stack_trace")) > 0:
		return errors.New("holds a sanitizer's runtime")
	case file.HasTextRelocations():
		return errors.New("has code that the loader changes")
	}
	return nil
}

// inBatches spreads many small jobs over the cores.
func inBatches(n int, work func(first, end int)) {
	const batch = 256
	parallel.For((n+batch-1)/batch, func(i int) { work(i*batch, min(n, (i+1)*batch)) })
}
