package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// A part has no prologue, so its states come from the jumps that enter it.

// entriesOfPart returns the states in which a part of a function is entered.
func (c *chunk) entriesOfPart(part Function, mode cpu.Mode) []entry {
	entries := c.entriesByJump(part.Start, part.End)
	owner, known := c.bounds(part.Owner)
	if len(entries) > 0 || !known || owner.Part {
		return entries
	}
	// No jump leads there, so a switch's table does.
	a := c.analysisAround(cpu.Place{Address: owner.Start, Mode: mode})
	if a == nil || a.unsound {
		return nil
	}
	if near := a.switchesNear(owner.End); len(near) == 1 {
		return []entry{{part.Start, near[0].state}}
	}
	return nil
}

// entriesByJump returns the states in which other code jumps into a stretch.
func (c *chunk) entriesByJump(start, end uint64) []entry {
	// Reading the code that jumps may need its own entries, and so on: that goes at most two deep.
	if c.nesting >= maxCalleeNesting/2 {
		return nil
	}
	c.nesting += maxCalleeNesting / 4
	defer func() { c.nesting -= maxCalleeNesting / 4 }()
	var entries []entry
	for _, jump := range into(c.branchIndex().jumps, start, end) {
		if jump.from >= start && jump.from < end {
			continue
		}
		if a := c.analysisAround(cpu.Place{Address: jump.from}); a != nil && !a.unsound {
			if s, in := a.stateAt(jump.from); s != nil && in.Address == jump.from {
				entries = append(entries, entry{jump.to, s})
			}
		}
	}
	return entries
}
