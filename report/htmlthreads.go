package report

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

type (
	pageThread struct {
		ID   int    `json:"id"`
		Name string `json:"name,omitempty"`
		// Mark is one of the constants below, if it matters more than the rest.
		Mark     string `json:"mark,omitempty"`
		Activity int    `json:"activity,omitempty"`
		// Owner is the ID of the thread that it waits for.
		Owner int `json:"owner,omitempty"`
		Stack int `json:"stack"`
		// RegisterNames and Registers are lists of words.
		RegisterNames int    `json:"registerNames,omitempty"`
		Registers     string `json:"registers,omitempty"`
		// Contents holds the pageContents that there was room for, by their place in the stack.
		Contents map[int]json.RawMessage `json:"contents,omitempty"`
	}
	// pageWaits is a part of the overview of a hang.
	pageWaits struct {
		// IsCycle means that each row waits for the next, and the last for the first.
		IsCycle bool       `json:"isCycle,omitempty"`
		Rows    []pageWait `json:"rows"`
		// More counts the threads that there was no room for.
		More int `json:"more,omitempty"`
	}
	// pageWait is Count threads that do the same at the same place, of which Thread is the index of the first.
	pageWait struct {
		Thread   int    `json:"thread"`
		Count    int    `json:"count"`
		Place    string `json:"place"`
		Activity string `json:"activity"`
	}
)

const (
	markCrashed    = "crashed"
	markDeadlocked = "deadlocked"
	markThrow      = "throw"
)

// listedThread is a thread, with the stack that stands for it.
type listedThread struct {
	*Thread
	stack *listedStack
}

func (p *pageWriter) addThreads(h hang) {
	r := p.report
	stacks, deadlocked := map[string]*listedStack{}, map[int]bool{}
	for _, id := range slices.Concat(r.Deadlocks...) {
		deadlocked[id] = true
	}
	others := r.threadsThat(func(*Thread) bool { return true })
	if r.crashed() && len(others) > 0 {
		p.addThread(others[0], markCrashed, p.listStack(others[0], r.ownFrameAtFault()))
		others = others[1:]
	}
	if thrown := r.firstThrow(); thrown != nil {
		thrown.Name = firstThrow
		p.addThread(thrown, markThrow, p.listStack(thrown, nil))
	}
	for _, thread := range r.inOrderOfInterest(others) {
		likeness, mark := string(likenessOf(thread)), ""
		if stacks[likeness] == nil {
			stacks[likeness] = p.listStack(thread, nil)
		}
		if deadlocked[thread.ID] {
			mark = markDeadlocked
		}
		p.addThread(thread, mark, stacks[likeness])
	}
	p.chooseOpening(h, deadlocked)
}

func (p *pageWriter) addThread(thread *Thread, mark string, stack *listedStack) {
	shown := pageThread{ID: thread.ID, Name: thread.Name, Mark: mark, Stack: stack.index}
	if mark != markCrashed {
		shown.Activity = p.Texts.add(thread.activity())
	}
	if w := thread.WaitsFor; w != nil && !w.OwnerExited && !w.OwnerElsewhere {
		shown.Owner = w.Owner
	}
	var names, values []string
	for name, value := range p.report.registersOf(thread) {
		names, values = append(names, name), append(values, strconv.FormatUint(uint64(value), 16))
	}
	shown.RegisterNames, shown.Registers = p.Texts.add(strings.Join(names, " ")), strings.Join(values, " ")
	p.Threads, p.listed = append(p.Threads, shown), append(p.listed, listedThread{thread, stack})
}

// chooseOpening picks the thread that was asked for, or else the one that the headline is about.
func (p *pageWriter) chooseOpening(h hang, deadlocked map[int]bool) {
	r := p.report
	p.Opening = max(0, slices.IndexFunc(p.listed, func(thread listedThread) bool {
		if r.Focus != nil {
			return thread.ID == r.Focus.Thread
		}
		return h.verdict == "" || !r.hangLeads() || deadlocked[thread.ID] || len(deadlocked) == 0 && thread.isAbandoned()
	}))
	if r.Focus != nil {
		p.OpeningFrame = r.Focus.Frame
	}
}

// addWaits says who waits for whom: each cycle, and then the other threads that run, or wait for a lock or a thread.
func (p *pageWriter) addWaits(h hang) {
	r := p.report
	if h.verdict == "" && (r.crashed() || len(r.Threads) < 2) {
		return
	}
	indexes := map[int]int{}
	for i, thread := range p.listed {
		indexes[thread.ID] = i
	}
	for _, ids := range r.Deadlocks {
		var cycle []int
		for _, id := range ids {
			if i, ok := indexes[id]; ok {
				cycle = append(cycle, i)
			}
		}
		p.Waits = append(p.Waits, pageWaits{IsCycle: true, Rows: p.waitRows(cycle)})
	}
	var others []int
	for i, thread := range p.listed {
		if p.Threads[i].Mark == "" && (thread.mayExplainHang() || p.Threads[i].Owner != 0) {
			others = append(others, i)
		}
	}
	const mostRows = 50
	rest := pageWaits{Rows: p.waitRows(others)}
	for _, row := range rest.Rows[min(len(rest.Rows), mostRows):] {
		rest.More += row.Count
	}
	if rest.Rows = rest.Rows[:min(len(rest.Rows), mostRows)]; len(rest.Rows) > 0 {
		p.Waits = append(p.Waits, rest)
	}
}

// waitRows merges those of some threads that would read alike.
func (p *pageWriter) waitRows(indexes []int) []pageWait {
	threads := make([]*Thread, len(indexes))
	for i, index := range indexes {
		threads[i] = p.listed[index].Thread
	}
	rows, merged := []pageWait{}, map[[2]string]int{}
	for i, thread := range threads {
		words := [2]string{thread.ownPlace(), thread.activityAmong(threads)}
		if _, ok := merged[words]; !ok {
			merged[words], rows = len(rows), append(rows, pageWait{Thread: indexes[i], Place: words[0], Activity: words[1]})
		}
		rows[merged[words]].Count++
	}
	return rows
}
