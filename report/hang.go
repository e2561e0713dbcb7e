package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// mostInOverview bounds the threads that are listed under a headline, unless they are in a cycle.
const mostInOverview = 8

// hang is why a process is not getting on, as the text and the page both say it.
type hang struct {
	// verdict follows the program's name. It is empty unless some thread is sure never to go on.
	verdict string
	// lines has one for each thread that matters.
	lines []string
}

func (r *Report) hang() hang {
	if len(r.Deadlocks) > 0 {
		return hang{"is deadlocked", r.deadlockLines()}
	}
	if abandoned := r.threadsThat((*Thread).isAbandoned); len(abandoned) > 0 {
		return hang{"is stuck: the owner of a lock has exited", overview(abandoned)}
	}
	if r.Stalled {
		return r.stall()
	}
	if r.crashed() || len(r.Threads) < 2 {
		return hang{}
	}
	return hang{"", overview(r.inOrderOfInterest(r.threadsThat((*Thread).mayExplainHang)))}
}

// stall lists the threads that wait for locks first, and those that are only in libraries last: they are most likely idle.
func (r *Report) stall() hang {
	locked := r.threadsThat((*Thread).mayExplainHang)
	others := r.threadsThat(func(thread *Thread) bool { return !thread.mayExplainHang() && thread.ownPlace() != "" })
	pooled := r.threadsThat(func(thread *Thread) bool { return !thread.mayExplainHang() && thread.ownPlace() == "" })
	lines := overview(slices.Concat(locked, others, pooled))
	if len(r.Threads) == 1 {
		return hang{"is stuck: its only thread waits for another to wake it", lines}
	}
	return hang{"is stuck: every thread waits for another to wake it", lines}
}

// mayExplainHang reports whether a thread runs, or waits for what is known to be a lock.
func (thread *Thread) mayExplainHang() bool {
	w := thread.WaitsFor
	return thread.State == StateRunning || w.isForLock() && (w.Kind != WaitFutex || w.Name != "")
}

// MayEndHang reports whether a kind of crash may only be how a user or a watchdog ended a hang.
func MayEndHang(kind string) bool {
	return kind == KindTimeout || kind == KindAbort || kind == KindOther
}

// hangLeads reports whether a hang's verdict comes before any crash.
func (r *Report) hangLeads() bool { return r.Crash == nil || MayEndHang(r.Crash.Kind) }

func (thread *Thread) isAbandoned() bool {
	return thread.WaitsFor != nil && thread.WaitsFor.OwnerExited && !thread.WaitsFor.Timed
}

func (r *Report) threadsThat(holds func(*Thread) bool) (threads []*Thread) {
	for i := range r.Threads {
		if holds(&r.Threads[i]) {
			threads = append(threads, &r.Threads[i])
		}
	}
	return threads
}

func (r *Report) deadlockLines() []string {
	byID, inCycle := make(map[int]*Thread, len(r.Threads)), map[int]bool{}
	for i := range r.Threads {
		byID[r.Threads[i].ID] = &r.Threads[i]
	}
	var threads []*Thread
	for _, id := range slices.Concat(r.Deadlocks...) {
		if inCycle[id] = true; byID[id] != nil {
			threads = append(threads, byID[id])
		}
	}
	lines := threadLines(threads)
	behind := r.threadsThat(func(thread *Thread) bool {
		return thread.WaitsFor != nil && inCycle[thread.WaitsFor.Owner] && !inCycle[thread.ID]
	})
	if len(behind) == 1 {
		lines = append(lines, "1 more thread waits behind the deadlock")
	} else if len(behind) > 1 {
		lines = append(lines, terminal.Count(len(behind), "more thread")+" wait behind the deadlock")
	}
	return lines
}

// inOrderOfInterest sorts threads: the deadlocked, then the running with the busiest first, then the rest as they were.
func (r *Report) inOrderOfInterest(threads []*Thread) []*Thread {
	const deadlocked = 1000
	interest := map[int]int{}
	for _, thread := range threads {
		if thread.State == StateRunning {
			interest[thread.ID] = 1 + thread.CPUPercent
		}
	}
	for _, id := range slices.Concat(r.Deadlocks...) {
		interest[id] = deadlocked
	}
	slices.SortStableFunc(threads, func(a, b *Thread) int { return cmp.Compare(interest[b.ID], interest[a.ID]) })
	return threads
}

func overview(threads []*Thread) []string {
	lines := threadLines(threads[:min(len(threads), mostInOverview)])
	if more := len(threads) - len(lines); more > 0 {
		lines = append(lines, "and "+terminal.Count(more, "more thread"))
	}
	return lines
}

// threadLines says, in columns, where each thread is and what it does.
func threadLines(threads []*Thread) []string {
	var nameWidth, placeWidth int
	for _, thread := range threads {
		nameWidth = max(nameWidth, utf8.RuneCountInString(describeThread(thread)))
		placeWidth = max(placeWidth, utf8.RuneCountInString(thread.ownPlace()))
	}
	lines := make([]string, len(threads))
	for i, thread := range threads {
		lines[i] = fmt.Sprintf("thread %-*s %-*s  %s", nameWidth, describeThread(thread), placeWidth, thread.ownPlace(), thread.activityAmong(threads))
	}
	return lines
}

// activityAmong is activity, with the lock's address if its name alone would mislead beside other threads.
func (thread *Thread) activityAmong(threads []*Thread) string {
	if !hasNamesake(thread.WaitsFor, threads[:min(len(threads), 100)]) {
		return thread.activity()
	}
	name := "`" + thread.WaitsFor.Name + "`"
	return strings.Replace(thread.activity(), name, name+" at "+thread.WaitsFor.Address.String(), 1)
}

// hasNamesake reports whether one of some threads knows another lock by the same name, as those that run the same code may.
func hasNamesake(w *Wait, threads []*Thread) bool {
	return w != nil && w.Name != "" && slices.ContainsFunc(threads, func(other *Thread) bool {
		return other.WaitsFor != nil && other.WaitsFor.Name == w.Name && other.WaitsFor.Address != w.Address
	})
}

// ownPlace says where the thread is in the program's own code, if it is.
func (thread *Thread) ownPlace() string {
	for i := range thread.Frames {
		switch frame := &thread.Frames[i]; {
		case frame.Library:
		case frame.Line > 0:
			return fmt.Sprintf("at %s:%d", names.Base(frame.File), frame.Line)
		case frame.Function != "":
			return "in " + frame.shortName()
		case frame.Offset != nil:
			return "at " + names.Base(frame.Module) + "+" + frame.Offset.String()
		}
	}
	return ""
}
