package step

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/page"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

//go:embed page
var pageFiles embed.FS

const (
	// pageContext is how many lines of source the page has on each side of those that were run.
	pageContext = 8
	// maxPageBytes is about how much data a browser reads in half a second. The page leaves out the steps that come after.
	maxPageBytes = 12 << 20
)

// pageData is the Walk of page/data.js, which says what its fields are.
type pageData struct {
	Title     string         `json:"title"`
	Name      string         `json:"name"`
	Function  string         `json:"function"`
	Caller    string         `json:"caller"`
	Arch      string         `json:"arch"`
	End       End            `json:"end"`
	Ending    string         `json:"ending"`
	Warnings  []string       `json:"warnings,omitempty"`
	Functions []pageFunction `json:"functions"`
	Files     []pageFile     `json:"files"`
	Code      []pageCode     `json:"code"`
	Calls     []pageCall     `json:"calls"`
	Registers []pageRegister `json:"registers"`
	Slots     []report.Slot  `json:"slots"`
	Frames    []pageFrame    `json:"frames"`

	PCs    []int `json:"pcs"`
	Stacks []int `json:"stacks"`
	Bases  []int `json:"bases"`

	Sentences []string                 `json:"sentences"`
	Stored    map[int]string           `json:"stored"`
	Written   map[int][]report.Address `json:"written"`
}

type pageFunction struct {
	Name string `json:"name"`
	Full string `json:"full"`
}

type pageFile struct {
	Path  string         `json:"path"`
	Lines map[int]string `json:"lines"`
}

type pageCode struct {
	Address   report.Address `json:"address"`
	Text      string         `json:"text"`
	Function  int            `json:"fn"`
	File      int            `json:"file"`
	Line      int            `json:"line"`
	Registers []int          `json:"registers,omitempty"`
}

type pageCall struct {
	Label   string `json:"label"`
	Depth   int    `json:"depth"`
	From    int    `json:"from"`
	To      int    `json:"to"`
	Result  string `json:"result,omitempty"`
	Skipped bool   `json:"skipped,omitempty"`
}

type pageRegister struct {
	Name   string           `json:"name"`
	Since  []int            `json:"since"`
	Values []report.Address `json:"values"`
}

type pageFrame struct {
	Caller   int   `json:"caller"`
	Function int   `json:"fn"`
	Call     int   `json:"call"`
	Slots    []int `json:"slots"`
}

// pageBuilder lists each thing once, and refers to it by its index.
type pageBuilder struct {
	pageData
	walk *Walk
	// bytes estimates the size of the data.
	bytes int

	functions, files map[string]int
	slots            map[report.Slot]int
	calls            map[*call]int
	frames           map[placedFrame]int
	code             map[uint64]pageCode
	pcs              []uint64
}

// placedFrame is a frame under a particular state of its callers.
type placedFrame struct {
	*frame
	caller int
}

// indexOf returns the index of a key's entry in a list, to which it adds one if there is none.
func indexOf[K comparable, V any](indexes map[K]int, key K, list *[]V, entry func() V) int {
	index, ok := indexes[key]
	if !ok {
		made := entry()
		index, indexes[key], *list = len(*list), len(*list), append(*list, made)
	}
	return index
}

// WriteHTML writes the walk as one offline page.
func (w *Walk) WriteHTML(out io.Writer) error {
	b := &pageBuilder{
		walk: w, functions: map[string]int{}, files: map[string]int{}, slots: map[report.Slot]int{}, calls: map[*call]int{},
		frames: map[placedFrame]int{}, code: map[uint64]pageCode{},
		pageData: pageData{
			Title: w.Title(), Name: w.Name, Function: w.Function, Caller: w.names.Function(w.Caller), End: w.End, Ending: w.Ending(),
			Warnings: slices.Clone(w.Warnings), Stored: map[int]string{}, Written: map[int][]report.Address{},
		},
	}
	if len(w.Steps) > 0 {
		b.Title, b.Arch = w.Calls[0].of.label(w.names), w.arch.Title
		b.addSteps()
		b.sortCode()
	}
	return page.Page{Title: b.Title + ", step by step", Files: pageFiles, Data: b.pageData}.Write(out)
}

func (b *pageBuilder) addSteps() {
	w := b.walk
	for _, register := range w.arch.Display {
		b.Registers = append(b.Registers, pageRegister{Name: w.arch.RegisterNames[register]})
	}
	b.addMoment(w.first)
	for i := range w.Steps {
		if b.bytes > maxPageBytes {
			b.End, b.Ending = Limit, fmt.Sprintf("The page has room for the first %s of %s. The text and the JSON have them all.", terminal.Number(i), terminal.Count(len(w.Steps), "step"))
			b.Warnings = append(b.Warnings, b.Ending)
			break
		}
		b.addStep(&w.Steps[i])
	}
	for i := range b.Calls {
		b.Calls[i].To = min(b.Calls[i].To, len(b.Sentences))
	}
	excerpts := w.excerpts(pageContext)
	for i := range b.Files {
		b.Files[i].Lines = excerpts[b.Files[i].Path]
	}
}

func (b *pageBuilder) addStep(s *Step) {
	b.Sentences = append(b.Sentences, s.Explanation)
	taken := len(b.Sentences)
	if s.Stored != nil {
		b.Stored[taken] = s.Stored.Name + " = " + s.Stored.Value
	}
	if len(s.written) > 0 {
		b.Written[taken] = s.written
	}
	if c := s.before.skipped; c != nil {
		label := cmp.Or(s.before.target, b.walk.names.Function(c.function))
		b.Calls = append(b.Calls, pageCall{label, c.depth, taken - 1, taken, shorten(c.result.text, widestValue), true})
		b.bytes += 80 + len(label)
	}
	b.bytes += 12 + len(s.Explanation) + len(b.Stored[taken]) + 25*len(s.written)
	b.addMoment(s.after)
}

func (b *pageBuilder) addMoment(m *moment) {
	for i, register := range m.arch.Display {
		column, value := &b.Registers[i], report.Address(m.registers.Value(register))
		if register != m.arch.PC && (len(column.Values) == 0 || column.Values[len(column.Values)-1] != value) {
			column.Since, column.Values = append(column.Since, len(b.pcs)), append(column.Values, value)
			b.bytes += 20
		}
	}
	stack := -1
	for _, f := range m.frames {
		stack = indexOf(b.frames, placedFrame{f, stack}, &b.Frames, func() pageFrame { return b.newFrame(f, stack) })
	}
	b.addCode(m.instruction)
	b.pcs, b.Stacks, b.Bases = append(b.pcs, m.pc), append(b.Stacks, stack), append(b.Bases, slices.Index(m.arch.Display, m.base))
}

func (b *pageBuilder) newFrame(f *frame, caller int) pageFrame {
	made := pageFrame{Caller: caller, Function: b.function(f.function), Slots: []int{}}
	made.Call = indexOf(b.calls, f.call, &b.Calls, func() pageCall {
		c := f.call
		label := cmp.Or(c.label(b.walk.names), b.walk.names.Function(f.function))
		b.bytes += 80 + len(label)
		return pageCall{Label: label, Depth: c.depth, From: c.entered, To: cmp.Or(c.back, len(b.walk.Steps)), Result: shorten(c.result.text, widestValue)}
	})
	for _, slot := range f.slots {
		made.Slots = append(made.Slots, indexOf(b.slots, slot, &b.Slots, func() report.Slot {
			b.bytes += 100 + len(slot.Type) + len(slot.Value) + len(slot.PointsAt)
			return slot
		}))
	}
	b.bytes += 45 + 5*len(f.slots)
	return made
}

func (b *pageBuilder) function(full string) int {
	return indexOf(b.functions, full, &b.Functions, func() pageFunction { return pageFunction{b.walk.names.Function(full), full} })
}

// addCode lists an instruction that was reached, and its neighbours.
func (b *pageBuilder) addCode(in *instruction) {
	if known, ok := b.code[in.pc]; ok && known.File >= 0 {
		return
	}
	function := b.function(in.place.Function)
	for _, line := range in.neighbours {
		if _, ok := b.code[line.address]; !ok {
			b.code[line.address] = pageCode{Address: report.Address(line.address), Text: line.text, Function: function, File: -1, Line: line.line}
			b.bytes += 70 + len(line.text)
		}
	}
	file := indexOf(b.files, in.place.File, &b.Files, func() pageFile { return pageFile{Path: in.place.File} })
	b.code[in.pc] = pageCode{report.Address(in.pc), in.text, function, file, in.place.Line, namedRegisters(in)}
}

// namedRegisters returns the places in Arch.Display of the registers that an instruction names, or returns a result in.
func namedRegisters(in *instruction) (places []int) {
	if in.flow == cpu.Returns {
		places = append(places, slices.Index(in.arch.Display, in.arch.Result))
	}
	for _, arg := range in.decoded.Args {
		register, _ := arg.(x86asm.Reg)
		sum, _ := arg.(x86asm.Mem)
		for _, r := range []x86asm.Reg{register, sum.Base, sum.Index} {
			if named := in.partNamed(r).register; named != cpu.None {
				places = append(places, slices.Index(in.arch.Display, named))
			}
		}
	}
	return places
}

func (b *pageBuilder) sortCode() {
	addresses := slices.Sorted(maps.Keys(b.code))
	for _, address := range addresses {
		b.Code = append(b.Code, b.code[address])
	}
	for _, pc := range b.pcs {
		index, _ := slices.BinarySearch(addresses, pc)
		b.PCs = append(b.PCs, index)
	}
}
