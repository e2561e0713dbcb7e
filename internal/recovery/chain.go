package recovery

import "github.com/backtrail/backtrail/internal/unwind"

// frameID tells one frame from another.
type frameID struct {
	point *unwind.Point
	sp    uint64
}

func idOf(frame *unwind.Frame) frameID { return frameID{frame.Point, frame.SP} }

// chain is what came of following verified steps up from a frame.
type chain struct {
	// end is Complete at a root, and Damaged at a step that fails.
	end unwind.End
	// steps counts the steps that held, and proofs those that were certain.
	steps, proofs int32
	// first is the first step's link, and next is where that step leads.
	first unwind.Link
	next  frameID
}

// chainTable holds the chain from each frame that has been tried, by stretches of the stack. A search
// goes up through those, so it stays in the CPU's cache where one table of millions would not.
type chainTable map[uint64]map[frameID]chain

const stretchSize = 16 << 10

func (t chainTable) find(id frameID) (chain, bool) {
	c, ok := t[id.sp/stretchSize][id]
	return c, ok
}

func (t chainTable) of(id frameID) chain { return t[id.sp/stretchSize][id] }

func (t chainTable) put(id frameID, c chain) {
	if t[id.sp/stretchSize] == nil {
		t[id.sp/stretchSize] = map[frameID]chain{}
	}
	t[id.sp/stretchSize][id] = c
}

// verify follows a frame's callers for as long as each step holds. It keeps what
// it learns of every frame on the way, so that all chains together take linear time.
func (r *recovery) verify(frame unwind.Frame) chain {
	type visit struct {
		frameID
		link unwind.Link
	}
	start := idOf(&frame)
	var visits []visit
	frame.State = new(*frame.State)
	rest, known := r.chains.find(start)
	for switches := 0; !known; {
		here := idOf(&frame)
		caller, link, end := r.checkedCaller(&frame)
		if end == "" && caller.SP <= here.sp {
			if switches++; switches > unwind.MaxSwitches || !caller.Point.Trampoline && !here.point.Trampoline && here.point.PC.IsReturn() {
				end = unwind.Damaged
			}
		}
		if end == "" && !r.fitFramePointer(&caller) {
			end = unwind.Damaged
		}
		if end != "" {
			rest = chain{end: end}
			r.chains.put(here, rest)
			break
		}
		visits, frame = append(visits, visit{here, link}), caller
		rest, known = r.chains.find(idOf(&frame))
	}
	for i, next := len(visits)-1, idOf(&frame); i >= 0; i-- {
		rest.steps, rest.first, rest.next = rest.steps+1, visits[i].link, next
		if rest.first == unwind.Certain {
			rest.proofs++
		}
		next = visits[i].frameID
		r.chains.put(next, rest)
	}
	return r.chains.of(start)
}

// checkedCaller is CallerOf, but it trusts no frame pointer that it can do
// without, and takes no step whose call cannot have led to the frame.
func (r *recovery) checkedCaller(frame *unwind.Frame) (unwind.Frame, unwind.Link, unwind.End) {
	r.doubtGeneratedCode(frame)
	r.fitFramePointer(frame)
	caller, end := r.CallerOf(frame)
	link := unwind.Broken
	if end == "" {
		if link = r.LinkOf(caller.Point, frame.Point); link == unwind.Broken {
			end = unwind.Damaged
		}
	}
	if end == "" || end == unwind.Complete || frame.Point.Method == "" || frame.Point.Trampoline {
		return caller, link, end
	}
	if _, sized := r.FrameSize(frame.Point); !sized {
		if guessed, link := r.guessFramePointer(frame); link != unwind.Broken {
			return guessed, link, ""
		}
		if end == unwind.NoUnwindInfo && !r.isReadable(frame.SP) {
			end = r.WhyUnreadable(frame, frame.SP)
		} else if end == unwind.NoUnwindInfo {
			end = unwind.Damaged
		}
	}
	return caller, link, end
}

// isSound reports whether the chain from a frame reaches the root, or has been
// proved step by step for as far as it can be read at all.
func (r *recovery) isSound(frame *unwind.Frame, first unwind.Link) bool {
	c := r.verify(*frame)
	return c.end == unwind.Complete || c.end != unwind.Damaged && (first == unwind.Certain || c.proofs > 0)
}

// passesThrough reports whether a frame is on a candidate's chain.
func (r *recovery) passesThrough(c *candidate, through frameID) bool {
	at := c.frameID
	for r.chains.of(at).steps > 0 && at.sp < through.sp {
		at = r.chains.of(at).next
	}
	return at == through
}

// lastOf returns the outermost frame of a candidate's chain.
func (r *recovery) lastOf(c *candidate) frameID {
	at := c.frameID
	for r.chains.of(at).steps > 0 {
		at = r.chains.of(at).next
	}
	return at
}

// meeting returns the innermost frame that two chains have in common.
func (r *recovery) meeting(a, b frameID) (frameID, bool) {
	for a != b {
		if a.sp > b.sp {
			a, b = b, a
		}
		if r.chains.of(a).steps == 0 {
			return frameID{}, false
		}
		a = r.chains.of(a).next
	}
	return a, true
}
