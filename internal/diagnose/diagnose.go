// Package diagnose says why a process crashed or is stuck.
//
// It tries an ordered table of rules. Each has a file, looks at the evidence (the fault, if
// there is one, and every thread's stack), and gives a [Finding] or nothing. A headline is
// believed, so a rule claims only what the evidence proves. Where that ends, a later rule
// says what was observed.
package diagnose

import (
	"cmp"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/waits"
)

// rule gives the finding that the evidence proves, or nil.
type rule func(*evidence) *Finding

// rules are tried in order. One that looks behind a symptom comes before
// the rule for that symptom, whose finding it gets from evidence.next.
var rules = []rule{
	smashedStack, // first, since it notes the damage on every stack
	trapped,
	timeout,
	unwoundPanic,
	sentSignal,
	breakpadCheck,
	hardwareCheck,
	badPointer,
	badJump,
	heapCorruption,
	failedCanary,
	failedAssertion,
	failedHardening,
	libraryComplaint,
	pastHook(termination, terminators),
	pastHook(rustPanic, hookCallers),
	sanitizerReport,
	abort,
	stackOverflow,
	badAccess,
	invalidBranch,
	illegalInstruction,
	arithmetic,
	breakpoint,
	forbiddenCall,
	resourceLimit,
	fastFail,
	windowsException,
	bareSignal,
}

// Diagnosis is all that the rules found.
type Diagnosis struct {
	// Cause is nil if nothing went wrong.
	Cause *Finding
	// Notes are what else is amiss.
	Notes []Finding
	// Waits has what each stack's thread is doing, and Hang is nil unless some are sure never to go on.
	Waits *waits.Process
	Hang  *Hang
}

// Of diagnoses a process, given its stacks with the crashed thread's first. It settles each
// frame's Damage, and with it a stack's End, so call it before reading those or any value.
func Of(s *snapshot.Snapshot, stacks []unwind.Stack, inside *anatomy.Process) Diagnosis {
	if len(stacks) == 0 {
		return Diagnosis{}
	}
	e := newEvidence(s, stacks)
	if !Crashed(s, &stacks[0]) && !e.fault.Timeout {
		e.fault = snapshot.Fault{}
	}
	last := e.fault
	e = e.behindHandler().behindTrap()
	e.inside, e.untried = inside, rules
	e.doubtAddress()
	cause := e.next()
	if cause != nil {
		cause.Thread = cmp.Or(cause.Thread, stacks[0].Thread.ID)
		cause.Frame, cause.Signal = cause.Frame+len(stacks[0].Frames)-len(e.frames), e.faultName()
		cause.Message = cmp.Or(cause.Message, e.abortMessage())
		cause.Sequel = sequel(last, e.fault.Signal)
		e.findFirstThrow(cause)
	}
	waiting := waits.Of(s, stacks)
	return Diagnosis{cause, e.notes, waiting, hangOf(waiting)}
}

// next returns the first finding of the rules that have not been tried yet, or nil.
func (e *evidence) next() *Finding {
	for e.found == nil && len(e.untried) > 0 {
		try := e.untried[0]
		e.untried = e.untried[1:]
		if finding := try(e); finding != nil {
			e.found = finding
		}
	}
	return e.found
}
