package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
)

type (
	// pageStack is what the threads with the same frames share.
	pageStack struct {
		Calls []int      `json:"calls"`
		Folds []pageFold `json:"folds,omitempty"`
		// Start is the place in Calls to show first.
		Start  int    `json:"start"`
		Ending string `json:"ending,omitempty"`
	}
	// pageFold is a run of library calls, from Start up to End.
	pageFold struct {
		Start int `json:"start"`
		End   int `json:"end"`
		Gist  int `json:"gist"`
	}
	// pageCall is a frame without its contents.
	pageCall struct {
		Name        string `json:"name"`
		IsShortened bool   `json:"isShortened,omitempty"`
		File        int    `json:"file,omitempty"`
		Line        int    `json:"line,omitempty"`
		Module      int    `json:"module,omitempty"`
		// Address is where it is in its module, or failing that in the process.
		Address string   `json:"address,omitempty"`
		Own     bool     `json:"own,omitempty"`
		Tags    []string `json:"tags,omitempty"`
		// Skipped counts the frames before it that are not listed.
		Skipped int    `json:"skipped,omitempty"`
		Before  string `json:"before,omitempty"`
		After   string `json:"after,omitempty"`
		// Source is "quoted", "newer" or "changed", unless it has none. HasVariables means that debug info describes some.
		Source       string `json:"source,omitempty"`
		HasVariables bool   `json:"hasVariables,omitempty"`
	}
)

// listedStack is a pageStack, with the way back from it to a thread's frames.
type listedStack struct {
	pageStack
	index int
	// frames has the index in the thread's of each of Calls.
	frames []int
	// chains are in order of worth.
	chains []listedChain
}

// listedChain is the calls from start up to end, of which the last owns the frame that the others are inlined into.
type listedChain struct {
	start, end int
	own        bool
}

// listStack adds a thread's stack to the page. It opens on a frame, or if that is nil, on the program's innermost.
func (p *pageWriter) listStack(thread *Thread, opening *Frame) *listedStack {
	stack := &listedStack{pageStack: pageStack{Calls: []int{}}}
	// The page opens any fold, so none gives way to a frame that was asked for.
	unfocused := *p.report
	unfocused.Focus = nil
	entries, next := withoutMiddle(unfocused.entriesOf(thread, true)), row{}
	for i := range entries {
		e, start := &entries[i], len(stack.Calls)
		for j, at := range e.rows {
			if j >= mostShown/2 && j < len(e.rows)-mostShown/2 {
				continue
			}
			stack.Calls, stack.frames = append(stack.Calls, p.Calls.add(p.call(at, next))), append(stack.frames, at.index)
			next = row{index: at.index + 1, number: at.number + 1}
		}
		if e.folded && len(e.rows) > 1 {
			const longestGist = 120
			gist := fitSteps(p.report.gistOf(e.rows, i == len(entries)-1 && thread.End == EndComplete), longestGist)
			stack.Folds = append(stack.Folds, pageFold{start, len(stack.Calls), p.Texts.add(gist)})
		}
	}
	if why := endings[thread.End]; why != "" {
		stack.Ending = "the walk stops here: " + why
	}
	fault := max(0, slices.IndexFunc(stack.frames, func(i int) bool { return thread.Frames[i].AtFault }))
	stack.Start = fault + max(0, slices.IndexFunc(stack.frames[fault:], func(i int) bool {
		return &thread.Frames[i] == opening || opening == nil && thread.Frames[i].isOwn()
	}))
	stack.index = p.Stacks.add(stack.pageStack)
	stack.rankChains(thread)
	return stack
}

// rankChains puts the chain that the stack opens on first, then the program's own, then the rest.
func (s *listedStack) rankChains(thread *Thread) {
	var chain listedChain
	for place, index := range s.frames {
		frame := &thread.Frames[index]
		chain.end, chain.own = place+1, chain.own || frame.isOwn() || frame.AtFault || place == s.Start
		if !frame.Inlined || chain.end == len(s.frames) {
			s.chains, chain = append(s.chains, chain), listedChain{start: chain.end}
		}
	}
	rank := func(c listedChain) int {
		switch {
		case c.start <= s.Start && s.Start < c.end:
			return 0
		case c.own:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(s.chains, func(a, b listedChain) int { return rank(a) - rank(b) })
}

// call describes a row. expected has the index and the number that would follow the row listed before it.
func (p *pageWriter) call(at, expected row) pageCall {
	frame := at.frame
	call := pageCall{
		Name: cmp.Or(frame.shortName(), "??"), File: p.Texts.add(frame.File), Line: frame.Line, Module: p.Texts.add(frame.Module),
		Own: frame.isOwn(), Tags: tagsOf(frame), Skipped: at.number - expected.number, Before: at.lost(), After: at.repeats(),
		IsShortened: frame.isShortened(), Source: p.stateOfSource(frame), HasVariables: frame.Args != nil || frame.Locals != nil,
	}
	if frame.Trampoline {
		call.Name, call.IsShortened, call.Line = "<signal handler called>", false, 0
	}
	if frame.Offset != nil {
		call.Address = names.Base(frame.Module) + "+" + frame.Offset.String()
	} else if frame.PC != nil {
		call.Address = frame.PC.String()
	}
	if at.index > expected.index {
		call.Before = terminal.Count(at.index-expected.index, "more frame") + ", which --full lists"
	} else if frame.AfterTailCalls {
		call.Before = cmp.Or(call.Before, hiddenByTailCalls)
	}
	return call
}

func (f *Frame) isShortened() bool { return f.Function != "" && f.Function != f.shortName() }

func tagsOf(frame *Frame) (tags []string) {
	if frame.Inlined {
		tags = append(tags, "inlined")
	}
	if frame.isDoubtful() || frame.FoundBy == FoundByScan || frame.FoundBy == FoundByTailCall && !frame.Inlined {
		tags = append(tags, strings.ReplaceAll(frame.FoundBy, "-", " "))
	}
	return tags
}

func (p *pageWriter) stateOfSource(frame *Frame) string {
	switch quoted := len(frame.Excerpt)+len(frame.Source) > 0; {
	case quoted && frame.SourceNewer:
		return "newer"
	case quoted:
		return "quoted"
	case frame.File != "" && slices.ContainsFunc(p.Notes, func(note string) bool {
		return strings.Contains(note, names.Base(frame.File)+" "+source.ChangedMark)
	}):
		return "changed"
	}
	return ""
}
