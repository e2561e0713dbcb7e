package analyze

import (
	"slices"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/report"
)

// lookInside adds values and anatomy to the report's frames. atFault is the index of the first thread's frame at fault.
func (b *builder) lookInside(r *report.Report, atFault int) {
	o := b.options
	asked := depth{locals: o.Locals, contents: o.Locals || o.Anatomy, layout: o.Anatomy}
	lines := &sourceLines{files: source.Files{Map: o.SourceMap}}
	shares := b.shares(r)
	parallel.For(len(b.stacks), func(i int) {
		frames, inside := b.stacks[i].Frames, b.inside.Stack(&b.stacks[i])
		var onPage []int
		if o.Page {
			onPage = b.framesOnPage(r, i, shares[i])
		}
		where := &positions{lines: lines, toFollow: shares[i]}
		for index, chain := range chainsOf(r.Threads[i].Frames) {
			if b.focus.chosen && b.focus.covers(i, index) {
				where.toFollow = max(where.toFollow, len(chain))
			}
			isOnPage := slices.Contains(onPage, index)
			switch {
			case isOnPage:
				depth{locals: true, contents: true, layout: true}.fill(chain, inside, index, where)
			case b.focus.covers(i, index):
				asked.fill(chain, inside, index, where)
				b.focus.narrow(chain)
			default:
				depth{contents: o.Anatomy, layout: o.Anatomy}.fill(chain, inside, index, where)
			}
			// After a jump to nowhere, the instruction to see is the call.
			owner := &chain[len(chain)-1]
			stopped := i == 0 && (index == atFault || index == atFault+1 && frames[atFault].Module == nil) || i > 0 && index == 0
			if o.Anatomy && stopped || isOnPage {
				owner.Instructions, owner.Stopped = slices.Clone(b.inside.Instructions(&frames[index])), stopped
			}
		}
	})
	if o.Anatomy || o.Page {
		r.Regions = b.inside.Regions()
	}
}

// depth is how far to look into a frame. contents allows what memory holds beyond scalars and pointers.
type depth struct{ locals, contents, layout bool }

func (d depth) detail() debuginfo.Detail {
	if d.locals {
		return debuginfo.Locals
	}
	return debuginfo.Arguments
}

// fill adds to the listed frames that one frame of a stack became.
func (d depth) fill(chain []report.Frame, inside *anatomy.Stack, index int, where *positions) {
	frame := inside.Values.Frame(index, d.detail())
	var contents []value.Position
	if d.contents {
		contents = where.of(chain, frame.Frame)
	}
	if values := frame.Variables(contents); len(values) == len(chain) {
		for i := range chain {
			if chain[i].Args = values[i].Arguments; d.locals {
				chain[i].Locals = values[i].Locals
			}
		}
	}
	if d.layout {
		owner := &chain[len(chain)-1]
		owner.Layout, owner.Anatomy = inside.Layout(index), &owner.Layout //nolint:staticcheck // Programs that test it keep working.
	}
}
