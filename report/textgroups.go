package report

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
)

// groups writes each distinct stack once, with the threads that have it.
func (t *textWriter) groups(threads []Thread) {
	const mostNamed = 8
	apart := t.report.ShowLocals || t.report.ShowAnatomy
	listed := make([]*Thread, len(threads))
	for i := range threads {
		listed[i] = &threads[i]
	}
	for _, group := range groupThreads(t.report.inOrderOfInterest(listed), apart) {
		names := make([]string, 0, mostNamed+1)
		for _, thread := range group[:min(len(group), mostNamed)] {
			names = append(names, describeThread(thread))
		}
		title := "Thread " + names[0]
		if len(group) > 1 {
			title = terminal.Count(len(group), "thread") + " with this stack: " + strings.Join(names, ", ")
		}
		if len(group) > mostNamed {
			title += fmt.Sprintf(" and %d more", len(group)-mostNamed)
		}
		t.line("")
		t.line(t.Paint(terminal.Strong, title))
		t.activities(group)
		t.stack(shared(group))
		t.anatomy(group[0])
	}
}

// groupThreads gathers the threads whose frames are at the same pcs, in order of first appearance.
// If their contents are to be shown, they are kept apart.
func groupThreads(threads []*Thread, apart bool) [][]*Thread {
	var groups [][]*Thread
	index := map[string]int{}
	for _, thread := range threads {
		likeness := string(waitLikeness(likenessOf(thread), thread))
		at, ok := index[likeness]
		if !ok || apart {
			at, groups = len(groups), append(groups, nil)
			index[likeness] = at
		}
		groups[at] = append(groups[at], thread)
	}
	return groups
}

// likenessOf returns a key that the threads with the same frames share.
func likenessOf(thread *Thread) []byte {
	key := fmt.Append(make([]byte, 0, 16*len(thread.Frames)), len(thread.Frames), thread.End)
	for i := range thread.Frames {
		frame := &thread.Frames[i]
		numbers := [...]uint64{0, 0, frame.LostBytes}
		if frame.PC == nil {
			key = append(key, frame.Function...)
		} else {
			numbers[0] = uint64(*frame.PC)
		}
		if frame.Cycle != nil {
			numbers[1] = uint64(frame.Cycle.Times)
		}
		for _, number := range numbers {
			key = binary.AppendUvarint(key, number)
		}
	}
	return key
}

// varies stands for an argument that differs between the threads that share a stack.
const varies = "<varies>"

// shared returns the stack of a group of threads, with only the arguments that they all have.
func shared(group []*Thread) *Thread {
	common := *group[0]
	common.Frames = slices.Clone(common.Frames)
	for i := range common.Frames {
		args := slices.Clone(common.Frames[i].Args)
		for _, thread := range group[1:] {
			theirs := thread.Frames[i].Args
			for j := range min(len(args), len(theirs)) {
				if args[j].Brief != varies && args[j].brief() != theirs[j].brief() {
					args[j].Brief = varies
				}
			}
		}
		common.Frames[i].Args = args
	}
	return &common
}
