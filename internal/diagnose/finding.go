package diagnose

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/diagnose/culprit"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

// Reason is one thing that a rule can find.
type Reason struct {
	// Kind is a constant such as report.KindAbort.
	Kind string
	// wording has a {field} for each fact of the finding that it tells. A [part] is left out if its field is empty.
	wording string
}

func (r Reason) found() *Finding { return &Finding{Reason: r} }

// Finding is a reason, with the facts that bear it out. What is not known is zero.
type Finding struct {
	Reason
	Thread int
	// Frame is the index of the frame at fault: 0, unless a handler ran on top of it.
	Frame int
	// Signal names the signal or the Windows exception, and Sequel says what its handler then did.
	Signal, Sequel string

	// Access is a constant such as report.AccessRead.
	Access     string
	Address    uint64
	HasAddress bool
	// Place is what is at that address.
	Place Place
	// Returned means that a return led there.
	Returned bool
	// Pointer is the one that the fault went through, as the source would write it.
	Pointer culprit.Pointer

	// Name is that of a type or a function. Message is the program's own last words, and Text is the part of them to tell.
	Name, Text, Message string
	// Thrown is the address of the C++ object that ended the program.
	Thrown uint64
	// FirstThrow is where that, or the panic, began, if the process has recorded it.
	FirstThrow *Raised
	// Where is a function, or a file and line, at which the program went wrong, if that is not the frame at fault.
	Where    string
	Number   uint64
	Overflow *report.Overflow
	// Remark says what a bad pointer was. Its kind is a constant such as report.PointerFreed.
	Remark *Finding
}

// Place is a kind of memory, such as report.RegionStack, and the path of its file.
type Place struct{ Kind, Path string }

// Sentence puts the finding in words. That of a cause is a clause, in which "it" is the program.
func (f *Finding) Sentence() string {
	var sentence strings.Builder
	for i, part := range strings.Split(strings.ReplaceAll(f.wording, "]", "["), "[") {
		if text, whole := f.fillIn(part); whole || i%2 == 0 {
			sentence.WriteString(text)
		}
	}
	sentence.WriteString(f.Sequel)
	if f.Remark != nil {
		sentence.WriteString("; " + f.Remark.Sentence())
	}
	return sentence.String()
}

// fillIn replaces the fields in some wording, and reports whether none was empty.
func (f *Finding) fillIn(wording string) (text string, whole bool) {
	parts, whole := strings.Split(strings.ReplaceAll(wording, "}", "{"), "{"), true
	for i := 1; i < len(parts); i += 2 {
		parts[i] = f.field(parts[i])
		whole = whole && parts[i] != ""
	}
	return strings.Join(parts, ""), whole
}

func (f *Finding) field(name string) string {
	o := cmp.Or(f.Overflow, &report.Overflow{})
	return map[string]string{
		"used":     map[string]string{report.AccessRead: "read", report.AccessWrite: "wrote", "": "reached"}[f.Access],
		"touched":  map[string]string{report.AccessRead: "read from", report.AccessWrite: "wrote to", "": "touched"}[f.Access],
		"went":     map[bool]string{false: "jumped", true: "returned"}[f.Returned],
		"place":    f.Place.describe(),
		"file":     names.Base(f.Place.Path),
		"pointer":  f.Pointer.Name,
		"whose":    f.Pointer.Function,
		"signal":   cmp.Or(f.Signal, "a signal"),
		"name":     f.Name,
		"text":     oneLine(cmp.Or(f.Text, f.Message)),
		"where":    f.Where,
		"address":  map[bool]string{true: report.Address(f.Address).String()}[f.HasAddress],
		"using":    map[string]string{report.AccessRead: "reading", report.AccessWrite: "writing", "": "using"}[f.Access],
		"thread":   strconv.Itoa(f.Thread),
		"number":   strconv.FormatUint(f.Number, 10),
		"count":    map[bool]string{true: terminal.Number(f.Number)}[f.Number > 0],
		"function": o.Function,
		"buffer":   o.Variable,
		"size":     terminal.Number(o.Size),
		"overrun":  map[bool]string{true: terminal.Size(o.Overrun)}[o.Overrun > 0],
		"losses":   o.Losses(),
	}[name]
}

func (p Place) describe() string {
	switch p.Kind {
	case report.RegionLibrary:
		return "a part of " + names.Base(p.Path)
	case report.RegionFile:
		return "a mapping of " + p.Path
	case report.RegionStack, report.RegionHeap:
		return "the " + p.Kind
	}
	return "memory"
}

// oneLine fits a message into a sentence.
func oneLine(text string) string {
	const mostTold = 240
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > mostTold {
		return string(line[:mostTold]) + "…"
	}
	return string(line)
}
