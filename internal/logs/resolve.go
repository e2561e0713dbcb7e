package logs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/module"
)

// maxRemembered bounds each table that would otherwise grow with the log.
const maxRemembered = 4096

var errNoProgram = errors.New("a trace does not name its program; name it with -e FILE or --map FILE")

// resolver names the frames of traces.
type resolver struct {
	*binaries
	output Output
	// problems are to be told after the text that they concern.
	problems []string
	told     map[string]bool
	// placedInBlock is set once a trace of the block in hand has been placed.
	placedInBlock bool
	// sawTrace is set once there was anything that is surely a frame.
	sawTrace bool
	// doubt says why the first run of mentions that may have been a trace has no names.
	doubt string
}

func newResolver(options Options, output Output) (*resolver, error) {
	b := &binaries{options: options}
	return &resolver{binaries: b, output: output, told: map[string]bool{}}, b.open()
}

func (r *resolver) resolveAll(traces []*trace) {
	r.refresh()
	r.placedInBlock = false
	for _, t := range traces {
		r.settleNames(t)
		r.claim(t)
	}
	for _, t := range traces {
		if !t.repeated {
			r.resolve(t)
		}
	}
}

// settleNames decides what the word in "parse+0x1d" is: a function if a given binary has one of that name, or else a module.
func (r *resolver) settleNames(t *trace) {
	for _, m := range t.mentions {
		if !m.NameOrModule {
			continue
		}
		isModule := func(image *binary) bool { return stem(m.Name) == stem(fileName(image)) }
		isFunction := func(image *binary) bool { return len(image.functionsNamed(m.Name)) > 0 }
		if slices.ContainsFunc(r.given, isModule) || !slices.ContainsFunc(r.given, isFunction) && (m.Module == "" || m.mapping != nil) {
			m.takeNameForModule()
		}
	}
}

// resolve places each mention of a trace that a binary can be trusted for.
func (r *resolver) resolve(t *trace) {
	unplace(t.mentions)
	failures := map[*mention]error{}
	for _, group := range byModule(t.mentions) {
		if err := r.placeModule(group); err != nil {
			failures[group[0]] = err
		}
	}
	loose := slices.DeleteFunc(slices.Clone(t.mentions), func(m *mention) bool {
		return m.image != nil || m.foreign || !m.Address.Known && !m.FromName.Known || namesModule(m) && !m.ModuleGuessed
	})
	var looseFailure error
	if len(loose) > 0 {
		looseFailure = r.placeLoose(loose)
	}
	t.anyPlaced = slices.ContainsFunc(t.mentions, func(m *mention) bool { return m.image != nil })
	if !slices.ContainsFunc(t.mentions, func(m *mention) bool { return m.image != nil || m.standing == sure && m.isShown() }) {
		r.noteDoubt(t, cmp.Or(looseFailure, failures[t.mentions[0]]))
		return
	}
	// Below its trace, a report may point at a module's data, which is not worth a word.
	isAside := r.placedInBlock && t.style == style{}
	if r.sawTrace, r.placedInBlock = true, r.placedInBlock || t.anyPlaced; isAside {
		return
	}
	for _, m := range t.mentions {
		if err := failures[m]; err != nil && m.image == nil && (!m.ModuleGuessed || !t.anyPlaced && looseFailure == nil) {
			r.complain(err.Error())
		}
	}
	// Frames with no module are expected to be the libraries', once the program has been placed.
	if looseFailure != nil && (!t.anyPlaced || loose[0].Size.Known) {
		r.complain(looseFailure.Error())
	}
}

// noteDoubt remembers a trace that is not surely one, in case nothing better turns up.
func (r *resolver) noteDoubt(t *trace, why error) {
	const mostInProse = 3
	first := t.mentions[0]
	standing := bestStanding(t.mentions)
	if r.doubt == "" && why != nil && !first.HasSource && (standing == labelled || standing > stray && len(t.mentions) > 1 || first.InList && first.line == t.latest.line && len(t.mentions) > mostInProse) {
		r.doubt = fmt.Sprintf("line %d may start a stack trace, but %v", first.line, why)
		r.doubt = strings.Replace(r.doubt, "but a trace does", "but it does", 1)
	}
}

func namesModule(m *mention) bool {
	return m.Module != "" || m.Lead != "" || m.Offset.Known && !m.Address.Known
}

// byModule groups the mentions that name a module. The C library comes first, since its trampolines tell which other frames are exact.
func byModule(mentions []*mention) [][]*mention {
	var groups [][]*mention
	index := map[string]int{}
	for _, m := range mentions {
		if m.foreign || module.IsVDSO(m.Module) || !namesModule(m) {
			continue
		}
		key := m.Module + string(m.ID)
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], m)
	}
	slices.SortStableFunc(groups, func(a, b []*mention) int {
		first := map[bool]int{true: -1}
		return first[mayHoldTrampoline(a[0].Module)] - first[mayHoldTrampoline(b[0].Module)]
	})
	return groups
}

// placeLoose places mentions that name no module in the binaries that the user named.
func (r *resolver) placeLoose(mentions []*mention) error {
	problem, demand := errNoProgram, bestStanding(mentions).demand()
	if !slices.ContainsFunc(mentions, func(m *mention) bool { return !m.ModuleGuessed }) {
		demand = max(demand, renamedDemand) // They seem to be another program's.
	}
	for _, image := range r.given {
		mentions = slices.DeleteFunc(slices.Clone(mentions), func(m *mention) bool { return m.image != nil })
		// A file without code cannot overrule its own binary, and the kernel names its modules.
		isOutranked := func(other *binary) bool { return !other.DebugOnly && other.IsBuildOf(image.Image) }
		if len(mentions) == 0 || image.DebugOnly && slices.ContainsFunc(r.given, isOutranked) || image.isUnlinked() && mentions[0].Size.Known {
			continue
		}
		if err := tryAll(trial{image: image, mentions: mentions}, demand); err == nil {
			problem = nil
		} else if errors.Is(problem, errNoProgram) {
			problem = refusal(image, err)
		}
	}
	if errors.Is(problem, errNoProgram) && len(mentions) > 0 && mentions[0].trace.style.shape == "kernel" {
		for _, m := range mentions {
			m.Module = "vmlinux"
		}
		_, problem = r.find(mentions, demand)
	}
	return problem
}

// refusal words why a binary was not used.
func refusal(image *binary, why error) error {
	if errors.Is(why, errNoBase) || errors.Is(why, errUnproved) || errors.Is(why, errAmbiguous) {
		return fmt.Errorf("%s was not used: %w", image.Path, why)
	}
	return fmt.Errorf("%s does not fit the log (%w), so it was not used; pass the build that ran with -e FILE", image.Path, why)
}

// frame returns what is known of a mention.
func (r *resolver) frame(m *mention) Frame {
	frame := Frame{Line: m.line, PC: m.logged.Pointer(), SP: m.sp, Trampoline: isTrampoline(m), Unreliable: m.Unreliable}
	if !m.ModuleGuessed || m.Address.Known {
		frame.Module, frame.Offset = m.Module, m.Offset.Pointer()
	}
	image := m.image
	if image == nil {
		return frame
	}
	if frame.Offset = new(image.ShownAddress(m.at)); !facts.IsPath(m.Module) && stem(m.Module) != stem(image.Path) && !facts.IsWindows(m.Module) || frame.Module == "" {
		frame.Module = fileName(image)
	}
	if image.Movable && m.Address.Known && m.Address.Value == m.at-image.Start {
		frame.PC = nil
	}
	frame.Calls = lookUp(m)
	for _, problem := range image.Symbols().Problems() {
		r.complain(problem.Error())
	}
	isProgram := len(frame.Calls) == 0 && !module.IsLibrary(m.Module)
	if err := image.MapMisfit(); err != nil && isProgram {
		r.complain(err.Error())
	} else if isProgram && !frame.Trampoline && r.finder.Map() == nil && !image.gaveLine && len(image.Symbols().Lookup(m.inside(), nil)) == 0 {
		r.complain(image.Path + " has no names for some frames; pass its unstripped build or debug file with -e FILE, or its MAP file with --map FILE")
	}
	image.gaveLine = image.gaveLine || len(frame.Calls) > 0 && frame.Calls[0].Line > 0
	return frame
}

func (r *resolver) complain(message string) {
	// One reason, given in parentheses, is enough for each file.
	key, _, _ := strings.Cut(message, " (")
	if !r.told[key] && len(r.told) < maxRemembered {
		r.told[key], r.problems = true, append(r.problems, message)
	}
}

// tell gives out the problems so far.
func (r *resolver) tell() {
	for _, problem := range r.problems {
		r.output.Warn(problem)
	}
	r.problems = r.problems[:0]
}

// summarize points out a run that achieved nothing.
func (r *resolver) summarize() {
	if !r.sawTrace {
		r.complain(cmp.Or(r.doubt, "no stack trace was found in the log"))
	}
	r.tell()
}
