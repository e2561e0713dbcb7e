// Package where finds the code and the source of an address, a function or a line.
package where

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
)

// maxLineCode bounds the search for the ends of a line's code.
const maxLineCode = 64 << 10

// Place is one answer.
type Place struct {
	// Subject says what was found, and Ranges is its code.
	Subject string
	// function is the name that Subject holds, if it holds one.
	function string
	Ranges   []dwarf.Range
	// Chain starts at the line to show.
	Chain []symbol.Frame
}

// Find answers a question: an address, a function with or without +OFFSET, or FILE:LINE.
func Find(image *module.Image, question string) ([]Place, error) {
	question = strings.TrimPrefix(strings.TrimSpace(question), "*")
	if question == "" {
		return nil, errors.New("the question is empty; give an address, a function or FILE:LINE")
	}
	if file, line, ok := cutLine(question); ok {
		return findLine(image, file, line)
	}
	digits, prefixed := strings.CutPrefix(strings.ToLower(question), "0x")
	number, err := strconv.ParseUint(digits, 16, 64)
	isAddress := err == nil
	// A name such as add or face is a number only if no function has it.
	if !isAddress || !prefixed && digits[0] > '9' {
		if places, err := findFunction(image, question); err == nil || !isAddress {
			return places, err
		}
	}
	address, ok := image.OwnAddress(number)
	if !ok {
		return nil, fmt.Errorf("no section of %s has as many as %#x bytes", image.Path, number)
	}
	place, err := findAddress(image, address)
	return []Place{place}, err
}

// cutLine reads FILE:LINE, or FILE:LINE:COLUMN as a compiler's message has it.
func cutLine(question string) (file string, line int, ok bool) {
	file = strings.TrimSuffix(question, ":")
	for range 2 {
		colon := strings.LastIndexByte(file, ':')
		number, err := strconv.Atoi(file[colon+1:])
		if colon <= 0 || err != nil {
			break
		}
		file, line, ok = file[:colon], number, true
	}
	return file, line, ok
}

func findAddress(image *module.Image, address uint64) (Place, error) {
	table, shown := image.Symbols(), image.ShownAddress(address)
	place := Place{Subject: fmt.Sprintf("%#x", shown), Chain: table.LookupUnfolded(address, symbol.Caller{})}
	if len(place.Chain) == 0 {
		if len(image.Segments) > 0 && image.Segment(address) == nil {
			return place, fmt.Errorf("%#x is outside %s (%#x to %#x); take the load address off a running program's address, or give its whole trace to `backtrail decode`",
				shown, image.Path, image.Start, image.End)
		}
		return place, fmt.Errorf("nothing in %s is known to be at %#x%s", image.Path, shown, advice(image))
	}
	s, named := table.At(address)
	if named {
		place.function = symbol.Demangle(s.Name)
		place.Subject += fmt.Sprintf(" is %s+%#x", symbol.DemangleExactly(s.Name), address-s.Address)
	}
	if first := &place.Chain[0]; first.Line == 0 {
		place.Ranges = []dwarf.Range{{Low: s.Address, High: s.Address + s.Size}}
		if s.Data {
			first.File, first.Line = table.Declaration(s)
		}
		if !named {
			place.Ranges = nil
		}
		return place, nil
	}
	place.Subject += fmt.Sprintf(", in line %d", place.Chain[0].Line)
	place.Ranges = []dwarf.Range{lineAround(table, address, place.Chain)}
	return place, nil
}

// lineAround returns the run of code that has the same lines as an address, whatever format they come in.
func lineAround(table *symbol.Table, address uint64, chain []symbol.Frame) dwarf.Range {
	var other []symbol.Frame
	same := func(at uint64) bool {
		other = table.Lookup(at, other[:0])
		return slices.EqualFunc(chain, other, sameLine)
	}
	r := dwarf.Range{Low: address, High: address + 1}
	for r.Low > 0 && address-r.Low < maxLineCode && same(r.Low-1) {
		r.Low--
	}
	for r.High-address < maxLineCode && same(r.High) {
		r.High++
	}
	return r
}

func sameLine(a, b symbol.Frame) bool {
	return a.Line == b.Line && a.File == b.File && a.Function == b.Function
}

// advice says what to do if the image has no lines.
func advice(image *module.Image) string {
	switch image.Symbols().Kind {
	case symbol.None:
		return "; it has no symbols, so build it with -g or name its debug file with another -e"
	case symbol.Symtab, symbol.Map:
		return "; it has names but no lines, so build it with -g or name its debug file with another -e"
	}
	return ""
}
