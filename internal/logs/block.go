package logs

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
)

// Limits on what is held back.
const (
	maxHeldBytes = 4 << 20
	maxHeldSites = 1 << 14
	// maxTraceGap is how many other lines may come between two frames of a trace that has no numbers.
	maxTraceGap = 2
)

// block is a run of lines that is held back, because a later one may change what an earlier one means.
type block struct {
	// text holds the lines that are not yet given out, and sites[sent:] their frames.
	text  []byte
	sites []*site
	sent  int
	// traces holds where each trace starts in sites.
	traces []int

	mappings []*mapping
	// mapped counts the sites that came before the first of the mappings.
	mapped int
	// listed counts the sites that came before the last list of modules.
	listed, listStart int

	// line is the number of the line in hand, and shape the one that is reading it.
	line  int
	shape *shape
	// gap counts the lines since one bore on the block, and patience is how many may.
	gap, patience int
	// lastShape and lastNumber are those of the last frame, or of a later one that needed no decoding.
	lastShape  *shape
	lastNumber int

	// What earlier lines said of frames to come.
	interrupted          int
	faultingPC           uint64
	faulting             site
	layouts, nextLayouts []moduleLayout
}

func (b *block) isOpen() bool { return b.patience > 0 }

// isOver reports whether nothing later should be taken to bear on the block.
func (b *block) isOver() bool {
	return b.gap > b.patience || len(b.text) > maxHeldBytes || len(b.sites) >= maxHeldSites || len(b.mappings) >= maxHeldSites
}

func (b *block) last() *site {
	if len(b.sites) == 0 {
		return nil
	}
	return b.sites[len(b.sites)-1]
}

// add appends a frame to the last trace, or starts one with it.
func (b *block) add(frame site) {
	if frame.address.known && frame.address.value == 0 || len(b.sites) >= 2*maxHeldSites {
		b.lastNumber = frame.number
		return
	}
	s := &frame
	s.line, s.end, s.afterGap = b.line, len(b.text), b.gap > 0
	if b.startsTrace(s) {
		b.traces = append(b.traces, len(b.sites))
	} else {
		s.previous, b.last().next = b.last(), s
	}
	if b.mapped > 0 {
		b.mappings, b.mapped = nil, 0
	}
	b.applyMappings(s, b.mappings)
	b.sites, b.lastShape, b.lastNumber = append(b.sites, s), b.shape, s.number
}

func (b *block) startsTrace(s *site) bool {
	last := b.last()
	switch {
	case last == nil || b.shape != b.lastShape || b.mapped > 0 || b.listed == len(b.sites):
		return true
	case s.number != unnumbered:
		return s.number <= max(b.lastNumber, 0)
	}
	return b.gap > maxTraceGap || b.gap > 0 && (isRoot(last) || isRoot(last.previous))
}

// isRoot reports whether a frame is one of the last in its thread.
func isRoot(s *site) bool {
	return s != nil && slices.Contains([]string{"_start", "__libc_start_main", "clone", "__clone", "start_thread"}, s.name)
}

// addNumbered adds a frame of a debugger's kind of trace, in which the first and any interrupted one are exact.
func (b *block) addNumbered(frame site) {
	if frame.number == 0 || frame.number == b.interrupted {
		frame.role = exact
	}
	if frame.number != b.interrupted-1 {
		b.interrupted = 0
	}
	frame.certain = true
	b.add(frame)
}

// continues notes a frame that needs no decoding, and reports whether it belongs to a trace in hand.
func (b *block) continues(number int) bool {
	if b.last() == nil {
		return b.interrupted == number+1
	}
	if number <= b.lastNumber {
		b.lastShape = nil
	}
	b.lastNumber = number
	return true
}

// describeTrace applies what a later line says to the frames of the last trace.
func (b *block) describeTrace(apply func(*site)) {
	for s := b.last(); s != nil; s = s.previous {
		apply(s)
	}
}

// addMapping places the trace above a memory map, or else the ones below it.
func (b *block) addMapping(m *mapping) {
	if len(b.mappings) == 0 {
		b.mapped = len(b.sites)
	}
	if b.mappings = append(b.mappings, m); b.mapped > 0 {
		b.describeTrace(func(s *site) { b.applyMappings(s, []*mapping{m}) })
	}
}

func (b *block) applyMappings(s *site, mappings []*mapping) {
	for _, m := range mappings {
		if s.address.known && s.address.value-m.start < m.size {
			s.mapping, s.weak = m, false
			s.lead, s.module, s.foreign = "", m.path, m.path == ""
		}
	}
}

// addModule completes the frames of the report that a list of modules ends.
func (b *block) addModule(m listedModule) {
	if b.listed < len(b.sites) {
		b.listStart, b.listed = b.listed, len(b.sites)
	}
	for _, s := range b.sites[b.listStart:] {
		if s.id == nil && s.module != "" && !strings.ContainsAny(s.module, `/\`) && s.module == names.Base(m.path) {
			s.module, s.id = m.path, m.id
		}
	}
}

// unsentTraces returns the traces that have a frame to give out.
func (b *block) unsentTraces() [][]*site {
	var traces [][]*site
	end := len(b.sites)
	for _, start := range slices.Backward(b.traces) {
		if end <= b.sent {
			break
		}
		traces, end = append(traces, b.sites[start:end]), start
	}
	slices.Reverse(traces)
	return traces
}
