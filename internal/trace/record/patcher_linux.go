package record

import (
	stdelf "debug/elf"
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/patch"
)

// These are as in runtime/src/trace/patch/loader.c.
const (
	patchNothing = iota
	patchProgram
	patchLibraries
)

const (
	aboutProgram = 1 << iota
	aboutLatecomer
	amongHooks
)

var patchFailures = map[uint32]string{
	1: "had no room near it for the code that records it",
	2: "differs in memory from its file, as under a debugger",
	3: "was not allowed to change its code",
}

var errNoSymbols = errors.New("has no symbols")

// patcher plans the patches of each file that has no hooks, as a process loads it.
type patcher struct {
	finder    *locate.Finder
	selection *selection
	audit     *audit
	files     map[*module.Image]*patchedFile
	arguments *arguments
	libcalls  bool
	// rootHasHooks is set if the program was built to be traced, so that its builder has chosen what to record.
	rootHasHooks bool
	// recorded holds the functions that the plans so far record. A library is planned before the files that call it.
	recorded map[string]bool
	awaited  awaited
	saving   sync.WaitGroup
}

type patchedFile struct {
	path string
	plan *patch.Plan
	// refusal says why there is no plan.
	refusal error
	// uses counts the processes that have carried it out.
	uses int
	// hasHooks is set if it is patched only for --args or --libcalls.
	hasHooks bool
	// saves put its plans in the cache. They are left until its process has stopped waiting.
	saves []func()
}

// scope returns which files to ask about.
func (p *patcher) scope() uint32 {
	switch {
	case p.addsToHooks():
		return patchLibraries
	case p.rootHasHooks:
		return patchNothing
	case p.selection.only == nil:
		return patchProgram
	}
	return patchLibraries
}

// addsToHooks reports whether a file that has hooks needs probes too.
func (p *patcher) addsToHooks() bool { return p.arguments.pattern != nil || p.libcalls }

// file returns the plan of the file that a process asks about, or nil if it is not one to patch.
func (p *patcher) file(q *question) *patchedFile {
	path := q.pathText()
	facts := p.audit.file(path)
	isWanted := q.flags&amongHooks == 0 && !p.rootHasHooks && (q.flags&aboutProgram != 0 || p.selection.only != nil)
	if facts.importsHooks {
		isWanted = p.addsToHooks()
	}
	if !isWanted || facts.definesHooks && !module.IsCLibrary(path) || !isPatchable(path) {
		return nil
	}
	image, err := p.finder.Find(trace.Want(tracefile.Module{
		Path: path, BuildID: q.id[:min(int(q.idSize), len(q.id))], End: q.end, Main: q.flags&aboutProgram != 0,
	}))
	if err != nil {
		return nil
	}
	if p.files[image] == nil {
		p.files[image] = p.plan(image, &patchedFile{path: path, hasHooks: facts.importsHooks}, q.flags&aboutProgram != 0)
	}
	return p.files[image]
}

func (p *patcher) plan(image *module.Image, f *patchedFile, isProgram bool) *patchedFile {
	isNamed := p.selection.only != nil || f.hasHooks || hasOwnSymbols(image)
	if !isNamed && !p.libcalls {
		f.refusal = errNoSymbols
		return f
	}
	plans := &valuePlans{image: image}
	f.saves = append(f.saves, plans.save)
	options := patch.Options{
		Wants:    func(f patch.Function) bool { return isNamed && p.selection.wants(f.Names...) },
		Data:     func(f patch.Function) []byte { return p.arguments.steps(plans, f) },
		HasHooks: f.hasHooks, AllCallers: p.libcalls && p.selection.only == nil,
	}
	if !p.libcalls && !f.hasHooks {
		f.plan, f.refusal = f.planCalls(image, options)
		return f
	}
	if p.libcalls {
		options.Imports = func(name string) bool { return !p.recorded[name] && !p.selection.excludes(name) }
		options.ImportData = func(caller uint64, name string) []byte { return p.arguments.stepsOfCall(image, caller, name) }
	}
	if f.plan, f.refusal = patch.New(image, options); f.plan != nil && p.libcalls && !isProgram {
		p.noteRecorded(image, f)
	}
	return f
}

// noteRecorded keeps the calls of a library's functions from being recorded twice, as its own and as library calls.
func (p *patcher) noteRecorded(library *module.Image, f *patchedFile) {
	patched := map[string]bool{}
	for name := range f.plan.Recorded {
		patched[name] = true
	}
	file, err := elf.Parse(library.Contents)
	if err != nil {
		return
	}
	// The symbol of an indirect function is only that of its resolver, which has a type of its own.
	exports := file.Symbols(stdelf.SHT_DYNSYM)
	for i := range exports.Len() {
		s := exports.At(i)
		if name := string(exports.Name(s)); s.Type == stdelf.STT_FUNC && s.Section != stdelf.SHN_UNDEF && (patched[name] || f.hasHooks && p.selection.wants(name)) {
			p.recorded[name] = true
		}
	}
}

// isPatchable leaves out what has no file, and the code that runs before the hooks can, or on their behalf.
func isPatchable(path string) bool {
	_, err := os.Stat(path)
	name := names.Base(path)
	isSanitizer := strings.HasPrefix(name, "lib") && strings.Contains(name, "san.so")
	return err == nil && !module.IsLoader(path) && !isSanitizer
}

// hasOwnSymbols is false for a stripped file, which names only what it exports.
func hasOwnSymbols(image *module.Image) bool {
	for s := range image.Symbols().All() {
		if s.Local && !strings.HasSuffix(s.Name, symbol.PLTSuffix) {
			return true
		}
	}
	return false
}

// answer gives a process the size of a file's stubs, and when it has made room for them, the stubs and the doors.
func (p *patcher) answer(q *question, room []byte) {
	if q.kind == askPlan && q.flags&aboutProgram != 0 {
		p.awaited.add(q.pathText(), -1)
	}
	f := p.file(q)
	q.count = 0
	switch {
	case f == nil, errors.Is(f.refusal, errNoSymbols), f.refusal != nil && f.hasHooks:
		return
	case f.refusal != nil:
		p.audit.noteGap(int(q.pid), f.path, f.refusal.Error()+missing)
		return
	case f.plan.Doors() == 0:
		return
	case q.flags&aboutLatecomer != 0 && !p.audit.file(f.path).announcesItself:
		p.audit.noteGap(int(q.pid), f.path, "was linked without the usual start-up files and opened later"+f.missing())
		return
	}
	q.count, q.size = uint32(f.plan.Doors()), f.plan.Size()+uint64(f.plan.Doors())*patch.DoorSize
	q.low, q.high = f.plan.Range(q.bias)
	if q.kind == askLink && uint64(len(room)) >= q.size {
		f.plan.Link(room, q.bias, q.base)
		for _, save := range f.saves {
			p.saving.Go(save)
		}
		f.saves = nil
	} else if q.kind == askPlan {
		f.uses++
	}
}

func (p *patcher) failed(q *question) {
	if f := p.file(q); f != nil {
		f.uses--
		p.audit.noteGap(int(q.pid), f.path, patchFailures[q.count]+f.missing())
	}
}

// missing ends a sentence that says why the file was not patched.
func (f *patchedFile) missing() string {
	if f.hasHooks {
		return ", so its arguments and library calls are missing"
	}
	return missing
}
