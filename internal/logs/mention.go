package logs

import (
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/linkmap"
	"github.com/backtrail/backtrail/internal/logs/facts"
)

// role says what kind of address a producer prints.
type role uint8

const (
	unsure    role = iota // a return address, which may have been stepped back, or an exact pc
	returned              // a return address as it was
	stepped               // most likely a return address less a byte or an instruction
	exact                 // the start of an instruction
	unchecked             // to be looked up as it is, wherever that is
)

// standing says how surely a mention is a frame, going by the text alone.
type standing uint8

const (
	stray    standing = iota // it could be in any log
	likely                   // it is announced, numbered in turn, or has an offset
	alone                    // it is all that its line holds
	labelled                 // it is a register in the report of a crash
	sure                     // nothing but a frame looks like it
)

// demand is the evidence, in bits, that a mention of this standing needs. That for stray
// mentions keeps a gigabyte of pointers and IDs from being taken for a trace.
func (s standing) demand() int {
	return [...]int{stray: 24, likely: 10, alone: callBits, labelled: 0, sure: 0}[s]
}

// offsetOrigin is what an offset counts from.
type offsetOrigin uint8

const (
	anyOrigin offsetOrigin = iota
	fromZero               // it is an ELF virtual address
	fromStart              // of the module in memory
	fromFileStart
)

// mention is what a log says of one place in code, and then what we make of it.
type mention struct {
	facts.Frame
	role     role
	standing standing
	origin   offsetOrigin
	// certain means that the producer marks its exact frames, so that none need be guessed.
	certain bool
	// repeatsPC means that the log has given it before, as the pc.
	repeatsPC bool
	// foreign means that the address is in no module.
	foreign bool
	// logged is the address with any signature.
	logged facts.Maybe
	sp     uint64
	// mapping holds the address, and base is where the module starts.
	mapping *facts.Module
	base    facts.Maybe

	// Like the build ID, these identify the binary: the start of its SHA-256, its PE time stamp, and its bytes at the address.
	fileHash  string
	timeStamp uint32
	code      []byte
	// layout does so for a MAP file.
	layout *linkmap.Layout

	// line is the log's, and end is where that line ends in the block's text.
	line, end int
	trace     *trace
	// previous is the frame above in the trace, and next the one below.
	previous, next *mention
	// gap counts the other lines before it. afterGap means that they may have ended a trace.
	gap      int
	afterGap bool

	// image is nil until the mention is placed, at that address in it. isStepped says how it was read.
	image     *binary
	at        uint64
	isStepped bool
}

// isTop reports whether a mention may be the innermost frame of a stack.
func (m *mention) isTop() bool { return m.previous == nil || m.afterGap }

// wordBefore returns the last word ahead of a mention, unless that is a number.
func (m *mention) wordBefore() string {
	before, _ := facts.Trailing(m.Prefix, func(c byte) bool { return !facts.IsWord(c) })
	if _, word := facts.Trailing(before, facts.IsWord); word != "" && !facts.IsDigit(word[0]) {
		return word
	}
	return ""
}

// isShown reports whether a mention is given out as a frame.
func (m *mention) isShown() bool {
	switch {
	case m.trace.repeated || m.trace.inDump || m.HasSource && !m.Offset.Known && !m.FromName.Known && m.Module == "":
		return false
	case m.image != nil || m.standing == sure:
		return true
	}
	// The frames of libraries lie between and after those that were placed.
	return m.Address.Known && m.trace.anyPlaced && m.Register == cpus.NoRegister && (m.standing >= likely || !m.isTop() && m.previous.image != nil)
}

func bestStanding(mentions []*mention) (best standing) {
	for _, m := range mentions {
		best = max(best, m.standing)
	}
	return best
}

func unplace(mentions []*mention) {
	for _, m := range mentions {
		m.image = nil
	}
}
