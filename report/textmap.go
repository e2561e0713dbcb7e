package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
)

// marksIn names what the first thread has in a range of addresses.
func (r *Report) marksIn(start, end Address) (marks []string) {
	if r.Crash != nil && r.Crash.Address != nil && *r.Crash.Address >= start && *r.Crash.Address < end {
		marks = append(marks, "fault at "+r.Crash.Address.String())
	}
	for _, name := range r.pcAndSP() {
		if len(r.Threads) > 0 && r.Threads[0].Registers[name] >= max(start, 1) && r.Threads[0].Registers[name] < end {
			marks = append(marks, name)
		}
	}
	return marks
}

// mapRow is a region, or a hole between regions that has a mark in it.
type mapRow struct {
	Region
	Size  string   `json:"size"`
	Marks []string `json:"marks,omitempty"`
}

func (r mapRow) isNameless() bool { return r.Path == "" && r.Kind != RegionHeap && len(r.Marks) == 0 }

func (r *Report) mapRows() (rows []mapRow) {
	add := func(region Region, always bool) {
		if marks := r.marksIn(region.Start, region.End); always || len(marks) > 0 {
			rows = append(rows, mapRow{region, terminal.Size(uint64(region.End - region.Start)), marks})
		}
	}
	above := ^Address(0) >> (64 - 8*r.pointerSize())
	for _, region := range r.Regions {
		add(Region{Start: region.End, End: above, Kind: "nothing"}, false)
		add(region, true)
		above = region.Start
	}
	if len(r.Regions) > 0 {
		add(Region{End: above, Kind: "nothing"}, false)
	}
	return rows
}

// memoryMap lists the regions. Of many, it leaves out those that are nameless and unmarked.
func (t *textWriter) memoryMap() {
	const fewRegions = 48
	rows := t.report.mapRows()
	if !t.report.ShowAnatomy || len(rows) == 0 {
		return
	}
	all := len(rows)
	if all > fewRegions {
		rows = slices.DeleteFunc(rows, mapRow.isNameless)
	}
	t.line("")
	t.line(t.Paint(terminal.Strong, "The memory map"), t.Paint(terminal.Faint, ", from high addresses to low"))
	width := 0
	for _, r := range rows {
		width = max(width, len(r.End.String()))
	}
	for _, r := range rows {
		name, marks := t.shorten(r.Path), ""
		if r.Thread != 0 {
			name = fmt.Sprintf("thread %d", r.Thread)
		} else if r.Kind == "nothing" {
			r.Size = ""
		}
		if len(r.Marks) > 0 {
			marks = " ← " + strings.Join(r.Marks, ", ")
		}
		t.line(t.Paint(terminal.Faint, fmt.Sprintf("    %*s to %*s  %11s  %3s  ", width, r.Start, width, r.End, r.Size, r.Permissions)),
			t.cell(terminal.Plain, r.Kind, len(RegionStaticData)+2), t.Paint(terminal.Path, name), t.Paint(terminal.Alarm, marks))
	}
	if left := all - len(rows); left > 0 {
		t.line("    ", t.Paint(terminal.Caution, "... "+terminal.Count(left, "nameless region")+", which --json lists"))
	}
}
