package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// A page takes frames' contents until it has baseRoom bytes, and roomPerThread for each thread. That keeps it
// under 2 MB for 61 threads and 10 MB for 10,000. leastRoom is theirs however much the stacks themselves take.
const (
	baseRoom      = 1_650_000
	roomPerThread = 700
	leastRoom     = 300_000
)

// The most characters of a value that can be opened, of a part of it that can, and of a type.
const longestPreview, longestInnerPreview, longestType = 200, 100, 300

type (
	// pageContents is what a frame holds in one thread.
	pageContents struct {
		Args []int `json:"args,omitempty"`
		// Locals is nil if the frame was not looked inside.
		Locals []int `json:"locals,omitzero"`
		Slots  []int `json:"slots,omitempty"`
		// Base is the address that the slots' offsets count from, and BaseName its name.
		Base     Address `json:"base,omitempty"`
		BaseName string  `json:"baseName,omitempty"`
	}
	pageVariable struct {
		Name  string `json:"name,omitempty"`
		Type  int    `json:"type,omitempty"`
		Value string `json:"value"`
		Brief string `json:"brief,omitempty"`
		// Declared is "below" or "here" for a local that may not have been set yet.
		Declared string         `json:"declared,omitempty"`
		Parts    []pageVariable `json:"parts,omitempty"`
	}
	pageSlot struct {
		Offset   int64  `json:"offset"`
		Size     uint64 `json:"size"`
		Role     string `json:"role"`
		Name     string `json:"name,omitempty"`
		Type     int    `json:"type,omitempty"`
		Value    string `json:"value,omitempty"`
		PointsAt int    `json:"pointsAt,omitempty"`
		// Target is the address that it holds, if that may be on this stack.
		Target      Address  `json:"target,omitempty"`
		Note        string   `json:"note,omitempty"`
		Marks       []string `json:"marks,omitempty"`
		Overwritten bool     `json:"overwritten,omitempty"`
		Overflowed  bool     `json:"overflowed,omitempty"`
	}
)

// claim asks for room on the page for the contents of one chain of one thread. The lowest rank is served first.
type claim struct {
	thread, rank int
	chain        listedChain
}

// addContents adds frames' contents in order of worth, for as long as there is room.
func (p *pageWriter) addContents() {
	room, claims := max(baseRoom+roomPerThread*len(p.Threads)-len(encode(&p.pageReport)), leastRoom), p.claims()
	unbounded, start := p.report.ShowLocals && p.report.ShowAnatomy, p.contentBytes()
	fill := func(limit int, add func(c claim, place int)) {
		for _, c := range claims {
			for place := c.chain.start; place < c.chain.end; place++ {
				if p.contentBytes()-start >= limit && !unbounded {
					return
				}
				add(c, place)
			}
		}
	}
	// Full names are usually shared, and all fit. Where each thread has templates of its own, they could take all the room.
	fill(room/3, p.addSignature)
	fill(room, p.addFrame)
}

func (p *pageWriter) contentBytes() int {
	return p.Texts.bytes + p.Variables.bytes + p.Slots.bytes + p.untabled
}

// claims ranks the chains. Threads fall in three classes, which advance through the room at the same pace: those that
// the report is about, the first of each other stack, and the rest. Within a class, threads take turns.
func (p *pageWriter) claims() (claims []claim) {
	const leading, first, rest, libraryCost = 0, 1, 2, 8
	classes, members, seen := make([]int, len(p.listed)), [3]int{}, map[int]bool{}
	for i, thread := range p.Threads {
		switch {
		case i == p.Opening || thread.Mark != "":
			classes[i] = leading
		case !seen[thread.Stack]:
			classes[i] = first
		default:
			classes[i] = rest
		}
		members[classes[i]]++
		seen[thread.Stack] = true
	}
	for i, thread := range p.listed {
		asked := -1
		if i == p.Opening && p.OpeningFrame != nil {
			asked = slices.Index(thread.stack.frames, slices.Index(thread.Numbers(), *p.OpeningFrame))
		}
		for turn, chain := range thread.stack.chains {
			c := claim{i, (turn + 1) * members[classes[i]], chain}
			if chain.start <= asked && asked < chain.end || i == p.Opening && turn == 0 {
				c.rank = 0
			} else if !chain.own {
				c.rank *= libraryCost
			}
			claims = append(claims, c)
		}
	}
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(a.rank-b.rank, a.thread-b.thread, a.chain.start-b.chain.start)
	})
	return claims
}

// at returns the frame at a place in a thread's stack, and the index of its call.
func (t listedThread) at(place int) (frame *Frame, call int) {
	return &t.Frames[t.stack.frames[place]], t.stack.Calls[place]
}

func (p *pageWriter) addSignature(c claim, place int) {
	if frame, call := p.listed[c.thread].at(place); p.Signatures[call] == nil && frame.isShortened() {
		p.keep(&p.Signatures, call, p.Texts.add(frame.Function))
	}
}

func (p *pageWriter) addFrame(c claim, place int) {
	p.addSignature(c, place)
	frame, call := p.listed[c.thread].at(place)
	if len(frame.Excerpt) > 0 {
		p.keep(&p.Sources, call, frame.Excerpt)
	} else if len(frame.Source) > 0 {
		p.keep(&p.Sources, call, frame.Source)
	}
	if len(frame.Instructions) > 0 {
		p.keep(&p.Listings, call, frame.Instructions)
	}
	var contents pageContents
	for _, arg := range frame.Args {
		if !isArtificial(arg) {
			shown := p.variable(&arg, longestPreview)
			shown.Brief = arg.Brief
			contents.Args = append(contents.Args, p.Variables.add(shown))
		}
	}
	if frame.Locals != nil {
		contents.Locals = []int{}
	}
	for _, local := range inSourceOrder(frame.Locals) {
		shown := p.variable(&local, longestPreview)
		shown.Declared = whereDeclared(frame, &local)
		contents.Locals = append(contents.Locals, p.Variables.add(shown))
	}
	if len(frame.Slots) > 0 {
		contents.Base, contents.BaseName = cmp.Or(frame.FP, frame.CFA), cmp.Or(frame.FramePointer, "cfa")
	}
	for i := range frame.Slots {
		contents.Slots = append(contents.Slots, p.Slots.add(p.slot(frame, &frame.Slots[i], contents.Base, c.chain.start == 0)))
	}
	if contents.Args != nil || contents.Locals != nil || contents.Slots != nil {
		p.keep(&p.Threads[c.thread].Contents, place, contents)
	}
}

// keep adds an item to a map that lacks its key, and counts its bytes.
func (p *pageWriter) keep(items *map[int]json.RawMessage, key int, item any) {
	if *items == nil {
		*items = map[int]json.RawMessage{}
		p.untabled += len(`"contents":{},`)
	}
	if (*items)[key] == nil {
		(*items)[key] = encode(item)
		p.untabled += len((*items)[key]) + len(`"1234":,`)
	}
}

func whereDeclared(frame *Frame, local *Value) string {
	switch {
	case valueStyle(local.Value) == terminal.Faint:
	case frame.isBefore(local):
		return "below"
	// In Rust no variable is in scope before it has a value.
	case local.Line == frame.Line && frame.Line > 0 && !strings.HasSuffix(frame.File, ".rs"):
		return "here"
	}
	return ""
}

// variable keeps only the start of a value that has parts, since they hold all of it again.
func (p *pageWriter) variable(v *Value, preview int) pageVariable {
	shown := pageVariable{Name: v.Name, Type: p.typeName(v.Type), Value: v.Value}
	if len(v.Children) == 0 {
		return shown
	}
	shown.Value = terminal.Cut(v.Value, preview)
	for i := range v.Children {
		shown.Parts = append(shown.Parts, p.variable(&v.Children[i], longestInnerPreview))
	}
	if strings.HasSuffix(v.Value, ", ...}") {
		shown.Parts = append(shown.Parts, pageVariable{Value: "..."})
	}
	return shown
}

func (p *pageWriter) typeName(name string) int {
	if _, ok := p.types[name]; !ok {
		p.types[name] = p.Texts.add(terminal.Cut(names.Type(name), longestType))
	}
	return p.types[name]
}

func (p *pageWriter) slot(frame *Frame, slot *Slot, base Address, innermost bool) pageSlot {
	shown := pageSlot{
		Offset: int64(slot.Address - base), Size: slot.Size, Role: slot.Role, Name: slot.Name, Type: p.typeName(slot.Type),
		Value: terminal.Cut(slot.Value, longestPreview), PointsAt: p.Texts.add(slot.PointsAt), Note: slot.Note,
		Marks: p.report.pointersTo(frame, slot, innermost), Overwritten: slot.Overwritten, Overflowed: slot.Overflowed,
	}
	if slot.PointsAt != "" {
		shown.Target = slot.Target
	}
	if i := slices.IndexFunc(frame.Locals, func(v Value) bool { return v.Name == slot.Name }); i >= 0 && slot.Role == RoleLocal && frame.isBefore(&frame.Locals[i]) {
		shown.Note = cmp.Or(slot.Note, "declared further on")
	}
	return shown
}
