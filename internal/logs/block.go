package logs

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/logs/facts"
)

// Limits on what is held back.
const (
	maxHeldBytes    = 4 << 20
	maxHeldMentions = 1 << 14
	// usualPatience is how many other lines may come before a later one that bears on a trace.
	usualPatience = 3
	// headingSize is how much of the text before a trace is read for what kind it is.
	headingSize = 512
)

// block is a run of lines that is held back, because a later one may change what an earlier one means.
type block struct {
	// text holds the lines that are not yet given out, and mentions[sent:] their mentions.
	text     []byte
	mentions []*mention
	sent     int
	traces   []*trace
	// open holds the latest trace of each style, since one may have other lines within it.
	open     openTraces
	listings listings

	// line is the number of the log's line in hand. row counts the lines that
	// those stand for, since one may quote many, and leaves out the blank ones.
	line, row int
	// lastRow is the last row that the block must hold.
	lastRow int
	// recent is the text since the last frame.
	recent []byte

	// What earlier lines said of frames to come.
	announcedRow         int
	interrupted          int
	faultingPC           *mention
	faultMapping         *facts.Module
	event                mention
	layouts, nextLayouts []moduleLayout
}

type openTraces map[style]*trace

func (b *block) isOpen() bool { return b.lastRow > 0 }

// isOver reports whether nothing later should be taken to bear on the block.
func (b *block) isOver() bool {
	return b.row > b.lastRow || b.isFull()
}

func (b *block) isFull() bool {
	return len(b.text) > maxHeldBytes || len(b.mentions) >= maxHeldMentions || b.listings.count >= maxHeldMentions
}

// hold keeps the block open for some more rows.
func (b *block) hold(rows int) { b.lastRow = max(b.lastRow, b.row+rows) }

func (b *block) remember(text string) {
	b.recent = append(b.recent, text[max(len(text)-headingSize, 0):]...)
	if len(b.recent) > 4*headingSize {
		b.recent = append(b.recent[:0], b.recent[len(b.recent)-headingSize:]...)
	}
}

func (b *block) last() *mention {
	if len(b.mentions) == 0 {
		return nil
	}
	return b.mentions[len(b.mentions)-1]
}

// read takes a line of the log.
func (b *block) read(line string) {
	for part := range facts.Parts(line) {
		// Blank lines, JSON's brackets and the end of a quoted string do not part two frames.
		if rest := strings.TrimLeft(part, "> \t"); strings.Trim(rest, `{}[],"`) == "" || strings.HasPrefix(rest, `",`) && !facts.Worth(rest) {
			continue
		}
		b.row++
		b.remember(part)
		b.remember("\n")
		if !slices.ContainsFunc(lineReaders, func(r lineReader) bool { return r.read(part, b) }) {
			b.readFacts(part)
		}
	}
}

func (b *block) readFacts(text string) {
	// A sanitizer ends by repeating its first frame.
	if strings.Contains(text, "SUMMARY: ") {
		return
	}
	var found facts.Line
	isWorth := facts.Worth(text)
	if isWorth || b.expectsFrame() {
		found = facts.Read(text)
	}
	if isWorth && facts.Announces(text) && (len(found.Frames) == 0 || facts.Announces(found.Frames[0].Before) && found.Frames[0].Module == "") {
		b.announcedRow = b.row
		b.hold(usualPatience)
	}
	for _, listed := range found.Modules {
		b.listings.add(listed)
		b.hold(2 * usualPatience)
	}
	if found.Fault != nil {
		b.faultMapping = found.Fault
		b.hold(2 * usualPatience)
	}
	for _, frame := range found.Frames {
		m := b.newMention(frame, found.Fault)
		shape := recognize(m, b)
		if isWorth || b.continuesAnnounced(m) {
			b.add(m, shape.name, shape.patience)
		}
	}
	if len(found.Frames) == 0 {
		b.skipFrame(text)
	}
}

func (b *block) isAnnounced() bool {
	return b.announcedRow > 0 && b.row-b.announcedRow <= 1+maxTraceGap
}

// expectsFrame reports whether even a pointer in prose may now be a frame.
func (b *block) expectsFrame() bool {
	last := b.last()
	return b.isAnnounced() || last != nil && last.standing >= likely && b.row-last.trace.lastRow <= 1+maxTraceGap
}

// continuesAnnounced reports whether a pointer in prose directly follows an announcement, or follows the same word as the last frame.
func (b *block) continuesAnnounced(m *mention) bool {
	last := b.last()
	return b.isAnnounced() || last != nil && (last.wordBefore() == m.wordBefore() || m.Number != facts.Unnumbered && m.Number == last.Number+1)
}

func (b *block) heading() string { return string(b.recent[max(len(b.recent)-headingSize, 0):]) }

// add appends a mention to the trace that it continues, or starts one with it.
func (b *block) add(m *mention, shape string, patience int) {
	style := styleOf(m, shape)
	t := b.open[style]
	if m.Address.Known && m.Address.Value == 0 || len(b.mentions) >= 2*maxHeldMentions {
		if t != nil && m.Number != facts.Unnumbered {
			t.lastRow, t.lastNumber = b.row, m.Number
		}
		return
	}
	m.line, m.end, m.logged = b.line, len(b.text), m.Address
	isAnnounced := b.isAnnounced() && !style.register
	if t == nil || !t.takes(m, b.row) || t.listings != len(b.listings.all) || isAnnounced && b.announcedRow > t.lastRow && !m.Size.Known && !m.isInTurn(t) {
		t = &trace{style: style, heading: b.heading(), announced: isAnnounced, listings: len(b.listings.all)}
		t.outermostFirst = isAnnounced && strings.Contains(t.heading, "most recent call last")
		if b.open == nil {
			b.open = openTraces{}
		}
		b.open[style], b.traces = t, append(b.traces, t)
	}
	t.add(m, b.row)
	b.mentions = append(b.mentions, m)
	switch {
	case m.Register == cpus.ProgramCounter:
		b.faultingPC, patience = m, max(patience, 4*usualPatience)
	case m.standing > stray && !style.register:
		b.recent = b.recent[:0]
	}
	if m.standing > stray {
		b.listings.interrupt()
	}
	b.hold(max(patience, usualPatience))
}

// skipFrame notes a numbered frame that has nothing to decode.
func (b *block) skipFrame(text string) {
	number := facts.FrameNumber(text)
	if number == facts.Unnumbered {
		return
	}
	if strings.Contains(text, "<signal handler called>") {
		b.interrupted = number + 1
		b.hold(usualPatience)
	}
	if last := b.last(); last != nil && last.Number != facts.Unnumbered && strings.Contains(last.Before, "#") {
		if t := last.trace; number > t.lastNumber && b.row-t.lastRow <= 1+maxTraceGap {
			t.lastRow, t.lastNumber = b.row, number
			b.hold(usualPatience)
		}
	}
}

// unsentTraces returns the traces that have a frame to give out, with all that the block knows of them.
func (b *block) unsentTraces() []*trace {
	// A register may have this many traces between it and the one that repeats it.
	const reach = 4
	var traces []*trace
	for i, t := range b.traces {
		if t.latest.line < b.mentions[b.sent].line || t.inDump {
			continue
		}
		t.repeated = slices.ContainsFunc(b.traces[max(i-reach, 0):min(i+1+reach, len(b.traces))], t.isRepeatedBy)
		t.unsign()
		b.listings.describe(t)
		traces = append(traces, t)
	}
	return traces
}
