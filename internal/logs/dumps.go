package logs

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/snapshot/faultlog"
)

// maxHistory is how much of the log is kept, since a dump's stack may come before the register that gives it away.
const maxHistory = 1 << 20

// dumps finds the dumps in a log. Until a line names a register it only keeps the text, so that other logs lose no time.
type dumps struct {
	reader *faultlog.Reader
	clues  clues
	// labels says of the words that hold a clue whether they name a register.
	labels map[string]bool
	// history holds the latest lines that the reader has not seen.
	history []byte
	// finished are those whose lines are still held.
	finished []*faultlog.Dump
	// waited is how long the open one has had no new line.
	waited time.Duration
}

// newDumps returns nil unless the user has named some firmware.
func newDumps(given []*binary) *dumps {
	for _, image := range given {
		if arch := image.Firmware(); arch != nil {
			d := &dumps{reader: faultlog.NewReader(arch), labels: map[string]bool{}}
			for _, text := range arch.Firmware.Clues {
				d.clues = append(d.clues, clue{text: text})
			}
			return d
		}
	}
	return nil
}

func (d *dumps) isOpen() bool { return d != nil && d.reader.IsOpen() }

// pass takes whole lines that open no dump.
func (d *dumps) pass(lines string) {
	if d.history = append(d.history, lines...); len(d.history) > 2*maxHistory {
		kept := d.history[len(d.history)-maxHistory:]
		d.history = append(d.history[:0], kept[bytes.IndexByte(kept, '\n')+1:]...)
	}
}

// nextLabel returns the position of the next clue that is not just a part of some other word, such as "rpc", or the end.
func (d *dumps) nextLabel(lines string, from int) int {
	for {
		at := d.clues.next(lines, from)
		if at == len(lines) {
			return at
		}
		before, _ := facts.Trailing(lines[:at], facts.IsWord)
		rest, after := facts.Leading(lines[at:], facts.IsWord)
		from = at + len(rest)
		// A colour or an escape may run into a label, which may have two words.
		if strings.ContainsAny(before[max(len(before)-1, 0):], "[;\\#") || strings.HasPrefix(after, " address") || d.isLabel(lines[len(before):from]) {
			return at
		}
	}
}

func (d *dumps) isLabel(word string) bool {
	is, known := d.labels[word]
	if !known {
		if is = d.reader.Names(word + "=0"); len(d.labels) < maxRemembered {
			d.labels[strings.Clone(word)] = is
		}
	}
	return is
}

// opens reports whether a line shows that a dump is being printed.
func (d *dumps) opens(line string) bool {
	if !slices.ContainsFunc(d.clues, func(c clue) bool { return strings.Contains(line, c.text) }) {
		return false
	}
	for part := range facts.Parts(line) {
		if d.reader.Names(part) {
			return true
		}
	}
	return false
}

// read takes a line that is held.
func (d *dumps) read(line string, at faultlog.Place) {
	if !d.isOpen() {
		if !d.opens(line) {
			d.pass(line)
			return
		}
		d.catchUp(at)
	}
	if d.feed(line, at); d.reader.IsLast(at.Line) {
		d.waited = 0
	}
}

// wait notes a pause in the input, and returns the total since the open dump's last line.
func (d *dumps) wait(pause time.Duration) time.Duration {
	if !d.isOpen() {
		return 0
	}
	d.waited += pause
	return d.waited
}

func (d *dumps) feed(line string, at faultlog.Place) {
	for part := range facts.Parts(line) {
		if dump := d.reader.Read(part, at); dump != nil {
			d.finished = append(d.finished, dump)
		}
	}
}

// catchUp gives the reader the lines before one, as far back as they may belong to the same dump.
func (d *dumps) catchUp(next faultlog.Place) {
	var lines []string
	for rest, gap := d.history, 0; len(rest) > 0 && gap <= faultlog.MaxGap && len(lines) < faultlog.MaxLines; {
		start := bytes.LastIndexByte(rest[:len(rest)-1], '\n') + 1
		lines, rest = append(lines, string(rest[start:])), rest[:start]
		for part := range facts.Parts(lines[len(lines)-1]) {
			if weight := d.reader.Weight(part); weight == 0 {
				gap = 0
			} else if strings.TrimSpace(part) != "" {
				gap += weight
			}
		}
	}
	for i, line := range slices.Backward(lines) {
		// Those may have been given out already, so nothing can be put after them.
		d.feed(line, faultlog.Place{Line: next.Line - 1 - i, End: next.End})
	}
	d.history = d.history[:0]
}

// close ends the open dump.
func (d *dumps) close() {
	if !d.isOpen() {
		return
	}
	if dump := d.reader.Finish(); dump != nil {
		d.finished = append(d.finished, dump)
	}
}

// take returns the dumps that are over, as a block is about to be given out. An open one may go on after that.
func (d *dumps) take(b *block) (finished []*faultlog.Dump) {
	if d == nil {
		return nil
	}
	finished, d.finished = d.finished, nil
	if b.disown(finished); d.isOpen() && b.sent < len(b.mentions) {
		if soFar := d.reader.SoFar(); soFar != nil {
			b.disown([]*faultlog.Dump{soFar})
		}
	}
	return finished
}

// disown marks the traces that start on a line of a dump. They would name stale addresses.
func (b *block) disown(dumps []*faultlog.Dump) {
	for _, t := range b.traces {
		line := min(t.mentions[0].line, t.latest.line)
		for len(dumps) > 0 && dumps[0].Last.Line < line {
			dumps = dumps[1:]
		}
		t.inDump = t.inDump || len(dumps) > 0 && dumps[0].Owns(line)
	}
}
