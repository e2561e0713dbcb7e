package report

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/page"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
)

//go:embed page.css page.js
var pageFiles embed.FS

// These types are those that page.js declares.
type (
	pageReport struct {
		Headline string       `json:"headline"`
		Cause    string       `json:"cause,omitempty"`
		Losses   string       `json:"losses,omitempty"`
		Facts    []string     `json:"facts"`
		Hang     []string     `json:"hang,omitempty"`
		Threads  []pageThread `json:"threads"`
		Regions  []mapRow     `json:"regions,omitempty"`
		Modules  []Module     `json:"modules,omitempty"`
		Warnings []string     `json:"warnings,omitempty"`
		Values   []pageValue  `json:"values,omitempty"`
	}
	pageValue struct {
		Printed
		Origin string `json:"origin,omitempty"`
	}
	pageThread struct {
		Title     string      `json:"title"`
		Activity  string      `json:"activity,omitempty"`
		Registers [][2]string `json:"registers,omitempty"`
		Frames    []pageFrame `json:"frames,omitempty"`
		// Start is the frame to show first.
		Start int `json:"start"`
	}
	pageFrame struct {
		Inside
		Number    int    `json:"number"`
		Name      string `json:"name"`
		Signature string `json:"signature,omitempty"`
		// Call is its arguments, without their contents.
		Call       string       `json:"call,omitempty"`
		Where      string       `json:"where,omitempty"`
		Path       string       `json:"path,omitempty"`
		Line       int          `json:"line,omitempty"`
		Own        bool         `json:"own,omitempty"`
		Inlined    bool         `json:"inlined,omitempty"`
		Tag        string       `json:"tag,omitempty"`
		Before     string       `json:"before,omitempty"`
		After      string       `json:"after,omitempty"`
		Source     []SourceLine `json:"source,omitempty"`
		SourceNote string       `json:"sourceNote,omitempty"`
		Size       string       `json:"size,omitempty"`
		Slots      []pageSlot   `json:"slots,omitempty"`
	}
	pageSlot struct {
		Slot
		Offset string   `json:"offset"`
		Marks  []string `json:"marks,omitempty"`
	}
)

// WriteHTML writes the report as one offline page. It shows variables, slots and source only if the report was made for it.
func (r *Report) WriteHTML(w io.Writer) error {
	program, fate := r.programName(), r.fate((*Frame).shortName)
	data := pageReport{Headline: strings.TrimSpace(program + " " + fate), Losses: r.subheading(), Regions: r.mapRows(), Modules: r.Modules, Warnings: r.Warnings}
	if r.Crash != nil {
		data.Cause = r.Crash.Summary
	}
	if r.crashed() {
		data.Facts = append(data.Facts, r.Crash.signal())
	}
	data.Facts = append(data.Facts, fmt.Sprintf("process %d", r.Process), terminal.Count(len(r.Threads), "thread"), r.Arch)
	data.Facts = append(data.Facts, r.context()...)
	if r.Context.CommandLine != "" {
		data.Facts = append(data.Facts, "command: "+r.Context.CommandLine)
	}
	for i := range r.Values {
		data.Values = append(data.Values, pageValue{r.Values[i], r.originOf(&r.Values[i])})
	}
	for i := range r.Threads {
		data.Threads = append(data.Threads, r.pageThread(&r.Threads[i]))
	}
	if thrown := r.firstThrow(); thrown != nil {
		shown := r.pageThread(thrown)
		shown.Title = firstThrow
		data.Threads = slices.Insert(data.Threads, 1, shown)
	}
	r.hang().addTo(&data, r)
	title := strings.TrimSpace(data.Headline + " " + data.Cause)
	return page.Page{Title: title, Files: pageFiles, Data: data}.Write(w)
}

func (r *Report) pageThread(thread *Thread) pageThread {
	shown := pageThread{Title: "Thread " + describeThread(thread)}
	if !r.crashed() || thread.ID != r.Crash.Thread {
		shown.Activity = thread.activity()
	}
	for name, value := range r.registersOf(thread) {
		shown.Registers = append(shown.Registers, [2]string{name, value.String()})
	}
	rows, omitted := shownRows(thread)
	innermost, started := true, false
	for i, row := range rows {
		frame := r.pageFrame(row, innermost)
		if omitted > 0 && i == mostShown/2 {
			frame.Before = terminal.Count(omitted, "more frame")
		}
		if why := endings[thread.End]; why != "" && i == len(rows)-1 {
			frame.After = "the walk stops here: " + why
		}
		// After an abort the frame to look at is the program's own, not the C library's.
		if frame.Own && !started {
			shown.Start, started = i, true
		}
		innermost = innermost && row.frame.Inlined
		shown.Frames = append(shown.Frames, frame)
	}
	return shown
}

func (r *Report) pageFrame(row row, innermost bool) pageFrame {
	frame := row.frame
	shown := pageFrame{
		Inside: frame.Inside, Number: row.number, Name: cmp.Or(frame.shortName(), "??"), Signature: frame.Function,
		Path: cmp.Or(frame.File, frame.Module), Line: frame.Line, Own: !frame.Library && frame.Line > 0,
		Inlined: frame.Inlined, Source: frame.Excerpt, Before: row.lost(), After: row.repeats(),
	}
	if shown.Source == nil {
		shown.Source = frame.Source
	}
	if frame.AfterTailCalls {
		shown.Before = hiddenByTailCalls
	}
	if frame.SourceNewer {
		shown.SourceNote = source.NewerMark
	}
	shown.Locals = inSourceOrder(frame.Locals)
	var args []string
	for _, arg := range frame.Args {
		args = append(args, arg.Name+"="+arg.brief())
	}
	shown.Call = strings.Join(args, ", ")
	switch {
	case frame.Trampoline:
		shown.Name = "<signal handler called>"
	case frame.Line > 0:
		shown.Where = fmt.Sprintf("%s:%d", names.Base(frame.File), frame.Line)
	case frame.Offset != nil:
		shown.Where = names.Base(frame.Module) + "+" + frame.Offset.String()
	case frame.PC != nil:
		shown.Where = frame.PC.String()
	}
	if method := frame.FoundBy; frame.Inlined {
		shown.Tag = "inlined"
	} else if method == FoundByTailCall || method == FoundByRecovered || method == FoundByInferred {
		shown.Tag = strings.ReplaceAll(frame.FoundBy, "-", " ")
	}
	if len(frame.Slots) > 0 {
		var size uint64
		for i, slot := range frame.Slots {
			size += slot.Size
			shown.Slots = append(shown.Slots, pageSlot{slot, frame.offsetOf(&slot), r.pointersTo(frame, &frame.Slots[i], innermost)})
		}
		shown.Size = terminal.Size(size)
	}
	return shown
}
