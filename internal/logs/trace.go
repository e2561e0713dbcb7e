package logs

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/module"
)

// maxTraceGap is how many other lines may come between two frames of a trace that has no numbers.
const maxTraceGap = 2

// trace is a run of mentions that are written alike, and so may be one stack.
type trace struct {
	// mentions has the innermost first, and latest is the last in the log.
	mentions       []*mention
	latest         *mention
	outermostFirst bool
	style          style
	// heading is the text just before it, and its first line.
	heading string
	// announced means that the heading calls it a trace.
	announced bool
	// lastRow and lastNumber are those of the last frame, or of a later one that had nothing to decode.
	lastRow, lastNumber int
	// listings counts the lists of modules that came before it.
	listings int

	// repeated means that a neighbouring trace tells the same frames more fully.
	repeated  bool
	anyPlaced bool
	// inDump means that its numbers are those of a microcontroller's dump.
	inDump bool
}

// style is what the frames of one trace have in common.
type style struct {
	shape              string
	numbered, register bool
	// symbolized frames, as of a language's runtime, are no evidence for the native ones among them.
	symbolized bool
}

func styleOf(m *mention, shape string) style {
	isRegister := m.Register != cpus.NoRegister && m.Number == facts.Unnumbered && shape == ""
	return style{shape, m.Number != facts.Unnumbered && shape == "", isRegister, m.HasSource && isRegister}
}

// takes reports whether a mention on a row continues the trace.
func (t *trace) takes(m *mention, row int) bool {
	const maxNumberedGap, maxKernelGap, maxRegisterGap = 40, 40, 12
	last, gap := t.latest, row-t.lastRow-1
	switch {
	case t.style.register && len(t.mentions) == 1 && last.Register == cpus.ProgramCounter && m.Register == cpus.ReturnAddress:
		return gap <= maxRegisterGap
	case t.style.register && len(t.mentions) == 1 && last.Register == cpus.ReturnAddress && m.Register == cpus.ProgramCounter:
		return gap <= maxTraceGap
	case t.style.register:
		isList := last.Register == cpus.NoRegister || len(t.mentions) == 1 && last.Register == m.Register
		return isList && gap <= maxTraceGap && m.mapping == nil && !m.repeatsPC && !tellsOfFault(m.Before)
	case m.role == exact && (m.Register == cpus.ProgramCounter && m.Number == facts.Unnumbered || m.Number == 0):
		return false
	case m.Number != facts.Unnumbered && m.Number != t.lastNumber:
		return m.Number > t.lastNumber != t.outermostFirst && gap <= maxNumberedGap
	case t.style.shape == "kernel":
		return gap <= maxKernelGap
	case m.standing == stray && gap >= 0 && !t.announced && m.wordBefore() != "" && m.wordBefore() != last.wordBefore():
		return false
	case m.InList && gap >= 0 && last.InList && !t.announced:
		return false
	}
	return (m.Number != 0 || gap == 0 && !strings.Contains(m.Before, "#")) && gap <= maxTraceGap && (gap <= 0 || !isRoot(last) && !isRoot(last.previous))
}

// isRoot reports whether a frame is one of the last in its thread.
func isRoot(m *mention) bool {
	return m != nil && slices.Contains([]string{"_start", "__libc_start_main", "clone", "__clone", "start_thread"}, m.Name)
}

func (t *trace) add(m *mention, row int) {
	last := t.latest
	if m.trace = t; t.announced {
		m.standing = max(m.standing, likely)
	}
	// Cortex-M saves its registers, and so most handlers print them, with the return address first.
	if last != nil && (t.outermostFirst || last.Register == cpus.ReturnAddress && m.Register == cpus.ProgramCounter) {
		m.next, last.previous, t.mentions = last, m, slices.Insert(t.mentions, 0, m)
	} else if t.mentions = append(t.mentions, m); last != nil {
		m.previous, last.next, m.gap = last, m, max(row-t.lastRow-1, 0)
		m.afterGap = m.gap > last.gap && !m.isInTurn(t) && !t.style.register
	}
	switch {
	case last == nil:
	case t.style.register && (last.Register == m.Register || last.Register == cpus.NoRegister):
		last.unlabel()
		m.unlabel()
	case t.style.register:
		last.standing, m.standing = max(last.standing, labelled), max(m.standing, labelled)
	case m.isInTurn(t):
		last.standing, m.standing = max(last.standing, likely), max(m.standing, likely)
	}
	t.latest, t.lastRow, t.lastNumber = m, row, m.Number
}

// isInTurn reports whether a mention has the next number of a trace.
func (m *mention) isInTurn(t *trace) bool { return m.Number > 0 && m.Number == t.lastNumber+1 }

// unlabel makes a plain frame of a register. Go's runtime and Zephyr label every frame of a trace as one.
func (m *mention) unlabel() {
	if m.Register, m.standing = cpus.NoRegister, likely; !m.repeatsPC {
		m.role = unsure
	}
}

// isRegisters reports whether a trace is a pc, a return address, or both.
func (t *trace) isRegisters() bool {
	return t.style.register && t.mentions[0].Register != cpus.NoRegister
}

// isOfFault reports whether the trace's heading or shape says that an instruction faulted.
func (t *trace) isOfFault() bool { return t.style.shape == "jvm" || tellsOfFault(t.heading) }

func tellsOfFault(text string) bool {
	text = strings.ReplaceAll(strings.ToLower(text), "default", "")
	return facts.ContainsAny(text, "fault", "segv", "sigbus", "bus error", "sigill", "illegal instruction", "sigfpe", "signal 11", "signal: 11",
		"violation", "c0000005", "invalid read", "invalid write", "unhandled signal", "unhandled exception", "mcause", "oops")
}

// isRepeatedBy reports whether a trace is only registers or one line of addresses, which a fuller one lists too.
func (t *trace) isRepeatedBy(fuller *trace) bool {
	const maxStep, enough = 4, 8
	first, compared := t.mentions[0], t.mentions[:min(len(t.mentions), enough)]
	isRegister, isList := t.isRegisters() && first.role == exact, first.InList && first.line == t.latest.line && !fuller.mentions[0].InList
	if !isRegister && !isList || first.standing == sure || fuller == t || fuller.isRegisters() || !first.Address.Known || bestStanding(fuller.mentions) == stray {
		return false
	}
	if isRegister {
		compared = compared[:1]
	}
	for _, m := range compared {
		isSame := func(other *mention) bool {
			place := other.Address
			if !place.Known {
				place = other.Offset
			}
			return place.Known && (m.Address.Value-place.Value)%module.PageSize <= maxStep
		}
		if !slices.ContainsFunc(fuller.mentions[:min(len(fuller.mentions), 2*enough)], isSame) {
			return false
		}
	}
	return true
}

// unsign takes the signatures off return addresses. Of the address space's possible
// widths, the right one leaves the addresses in the fewest regions.
func (t *trace) unsign() {
	const narrowest, kernelBit = 48, 1 << 55
	isSigned := func(m *mention) bool { return m.logged.Value>>narrowest != 0 && m.logged.Value&kernelBit == 0 }
	if !slices.ContainsFunc(t.mentions, isSigned) {
		return
	}
	fewest := len(t.mentions) + 1
	for _, arch := range cpus.All {
		for _, width := range arch.SignedWidths {
			regions := map[uint64]bool{}
			for _, m := range t.mentions {
				regions[m.logged.Value&(1<<width-1)>>32] = true
			}
			if len(regions) >= fewest {
				continue
			}
			fewest = len(regions)
			for _, m := range t.mentions {
				m.Address.Value = m.logged.Value & (1<<width - 1)
			}
		}
	}
}
