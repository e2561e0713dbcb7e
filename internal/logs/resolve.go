package logs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	// sawTrace is set once there was anything that is surely a frame.
	sawTrace bool
}

func newResolver(options Options, output Output) (*resolver, error) {
	b := &binaries{options: options}
	return &resolver{binaries: b, output: output, told: map[string]bool{}}, b.open()
}

// resolve places each site of a trace that a binary can be trusted for.
func (r *resolver) resolve(trace []*site) {
	unplace(trace)
	failures := map[*site]error{}
	for _, group := range byModule(trace) {
		if err := r.placeModule(group); err != nil {
			failures[group[0]] = err
		}
	}
	loose := slices.DeleteFunc(slices.Clone(trace), func(s *site) bool {
		return s.image != nil || s.foreign || !s.address.known || s.module != "" && (!s.weak || s.offset.known)
	})
	if len(loose) > 0 {
		failures[loose[0]] = cmp.Or(failures[loose[0]], r.placeLoose(loose))
	}
	if !slices.ContainsFunc(trace, func(s *site) bool { return !s.weak || s.image != nil }) {
		return
	}
	r.sawTrace = true
	anyPlaced := slices.ContainsFunc(trace, func(s *site) bool { return s.image != nil })
	for _, s := range trace {
		// Frames with no module are expected to be the libraries', once the program has been placed.
		if err := failures[s]; err != nil && s.image == nil && (s.module != "" && !s.weak || !anyPlaced) {
			r.complain(err.Error())
		}
		s.weak = s.weak && (!s.address.known || s.afterGap || s.previous != nil && s.previous.weak && s.previous.image == nil)
	}
}

// byModule groups the sites that name a module. The C library comes first, since its trampolines tell which other frames are exact.
func byModule(trace []*site) [][]*site {
	var groups [][]*site
	index := map[string]int{}
	for _, s := range trace {
		if s.foreign || module.IsVDSO(s.module) || s.module == "" && !s.offset.known && !s.fromName.known {
			continue
		}
		key := s.module + string(s.id)
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], s)
	}
	slices.SortStableFunc(groups, func(a, b []*site) int {
		first := map[bool]int{true: -1}
		return first[mayHoldTrampoline(a[0].module)] - first[mayHoldTrampoline(b[0].module)]
	})
	return groups
}

// placeLoose places sites that name no module in the binaries that the user named.
func (r *resolver) placeLoose(sites []*site) error {
	problem := errNoProgram
	for _, image := range r.given {
		sites = slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return s.image != nil })
		if len(sites) == 0 {
			break
		}
		// A file without code cannot overrule its own binary.
		if image.DebugOnly && slices.ContainsFunc(r.given, func(other *module.Image) bool { return !other.DebugOnly && other.IsBuildOf(image) }) {
			continue
		}
		if err := r.placeUnnamed(sites, image); err != nil && errors.Is(problem, errNoProgram) {
			problem = refusal(image, err)
		}
	}
	return problem
}

func (r *resolver) placeUnnamed(sites []*site, image *module.Image) error {
	if err := r.checkIdentity(sites[0], image); err != nil {
		return err
	}
	relative := sites[0].maybeRelative && !slices.ContainsFunc(sites, func(s *site) bool { return s.address.value >= 1<<28 })
	// Without its code, a Windows program can only be taken to be at its preferred base.
	var bias uint64
	if image.DebugOnly && !relative {
		bias = image.PreferredBase
	}
	if !image.Movable || relative || bias != 0 {
		if placeAt(sites, image, bias) == 0 {
			return errors.New("none of the log's addresses is in it")
		}
		found, err := weigh(sites, image)
		if err == nil && sites[0].weak && image.ShowsCalls() && found == (evidence{}) {
			err = errNoPlace
		}
		if err != nil {
			unplace(sites)
		}
		return err
	}
	if len(sites) == 1 && sites[0].weak && sites[0].name == "" {
		return errNoBase
	}
	return searchClusters(sites, image)
}

// refusal words why a binary was not used.
func refusal(image *module.Image, why error) error {
	if errors.Is(why, errNoBase) {
		return fmt.Errorf("%s was not used: %w", image.Path, why)
	}
	return fmt.Errorf("%s does not fit the log (%w), so it was not used; pass the build that ran with -e FILE", image.Path, why)
}

// frame returns what is known of a site.
func (r *resolver) frame(s *site) Frame {
	frame := Frame{Line: s.line, PC: s.address.pointer(), Offset: s.offset.pointer(), SP: s.sp, Module: s.module, Trampoline: isTrampoline(s)}
	if s.image == nil {
		return frame
	}
	if frame.Offset = new(s.at); !isPath(s.module) && stem(s.module) != stem(s.image.Path) && !isWindows(s.module) {
		frame.Module = fileName(s.image)
	}
	if s.maybeRelative && s.image.Movable && s.address.value == s.at-s.image.Start {
		frame.PC = nil
	}
	if at, ok := lookupAddress(s); ok {
		frame.Calls = s.image.Symbols().Lookup(at, nil)
	}
	for _, problem := range s.image.Symbols().Problems() {
		r.complain(problem.Error())
	}
	if err := s.image.MapMisfit(); err != nil && len(frame.Calls) == 0 && !module.IsLibrary(s.module) {
		r.complain(err.Error())
	} else if len(frame.Calls) == 0 && !frame.Trampoline && r.finder.Map() == nil && !module.IsLibrary(s.module) && !r.named[s.image] {
		r.complain(s.image.Path + " has no names for some frames; pass its unstripped build or debug file with -e FILE, or its MAP file with --map FILE")
	}
	if len(frame.Calls) > 0 && frame.Calls[0].Line > 0 {
		r.named[s.image] = true
	}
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
		message := "no stack trace was found in the log"
		if given := r.given; len(given) > 0 {
			message += " that fits " + given[0].Path
		}
		r.complain(message)
	}
	r.tell()
}
