// Package hooklog makes a trace of the text that hand-written hooks print: the
// word Enter or Exit, the call site's address, and the function's.
package hooklog

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// pair is a site as a log shows it.
type pair struct {
	site, function uint64
	// host is the function that it seems to be inlined into: one that is open with the same call site.
	host uint64
}

// importer turns records into events.
type importer struct {
	writer *tracefile.Writer
	events []byte
	// pairs is indexed by a site's number, less one.
	pairs   []pair
	numbers map[pair]uint32
	stack   []pair
	// open counts each function's calls on the stack.
	open map[uint64]int
}

// origin is the one thread of a log, which has no IDs.
var origin = tracefile.Origin{Stream: 2, Process: 1}

// Import reads a log once, so that it may be a pipe, and writes its trace.
func Import(output io.WriterAt, log io.Reader, image *module.Image) (warnings []string, err error) {
	writer, err := tracefile.NewWriter(output, tracefile.Header{Flags: tracefile.Untimed})
	if err != nil {
		return nil, err
	}
	writer.Process(tracefile.Process{ID: origin.Process, Program: image.Path})
	m := importer{writer: writer, numbers: map[pair]uint32{}, open: map[uint64]int{}}
	broken, err := parse(log, func(r record) {
		r.site, r.function = image.Arch.PlaceOf(r.site).Address, image.Arch.PlaceOf(r.function).Address
		m.add(r)
	})
	switch {
	case err != nil:
		return nil, err
	case len(m.pairs) == 0:
		return nil, errors.New("it has no calls; each must be the word Enter, the call site's address and the function's, in hex")
	case len(m.pairs) > tracefile.MaxSite:
		return nil, fmt.Errorf("it has over %d different call sites", tracefile.MaxSite)
	}
	m.flush()
	bias, err := m.bias(image)
	if err != nil {
		return nil, err
	}
	warnings = m.name(image, bias)
	if broken > 0 {
		warnings = append(warnings, terminal.Count(broken, "record")+" with only one address had to be left out")
	}
	return warnings, writer.Close()
}

func (m *importer) add(r record) {
	if !r.enter {
		m.exit(r.function)
		return
	}
	p := pair{site: r.site, function: r.function}
	if n := len(m.stack); n > 0 && m.stack[n-1].site == r.site {
		p.host = m.stack[n-1].function
	}
	if m.numbers[p] == 0 && len(m.pairs) <= tracefile.MaxSite {
		m.pairs = append(m.pairs, p)
		m.numbers[p] = uint32(len(m.pairs))
	}
	m.stack = append(m.stack, p)
	m.open[r.function]++
	m.emit(tracefile.Event{Op: tracefile.Enter, Operand: m.numbers[p]})
}

// exit ends a function's innermost call. Any above it were left by a longjmp or an exception.
func (m *importer) exit(function uint64) {
	if m.open[function] == 0 {
		return
	}
	for skipped := uint32(0); ; skipped++ {
		top := m.stack[len(m.stack)-1].function
		m.stack = m.stack[:len(m.stack)-1]
		if m.open[top]--; top == function {
			if skipped > 0 {
				m.emit(tracefile.Event{Op: tracefile.Unwind, Operand: skipped})
			}
			m.emit(tracefile.Event{Op: tracefile.Return})
			return
		}
	}
}

func (m *importer) emit(event tracefile.Event) {
	if m.events = tracefile.AppendEvent(m.events, event); len(m.events) >= tracefile.MaxEvents/2 {
		m.flush()
	}
}

func (m *importer) flush() {
	m.writer.Events(origin, m.events)
	m.events = m.events[:0]
}

func (m *importer) bias(image *module.Image) (uint64, error) {
	bias, err := findBias(image, m.pairs)
	if err != nil {
		swapped := slices.Clone(m.pairs)
		for i, p := range swapped {
			swapped[i] = pair{site: p.function, function: p.site}
		}
		if _, swappedErr := findBias(image, swapped); swappedErr == nil {
			err = errors.New("its addresses are the wrong way round; print the call site's first, then the function's")
		}
	}
	return bias, err
}

// name writes each site's name, and returns warnings.
func (m *importer) name(image *module.Image, bias uint64) []string {
	const program = 1
	namer := trace.NewNamer(func(locate.Want) (*module.Image, error) { return image, nil })
	namer.Add(tracefile.Module{ID: program, Path: image.Path})
	address := func(a uint64) tracefile.Address {
		if inImage(image, a-bias) {
			return tracefile.Address{Module: program, Offset: a - bias}
		}
		return tracefile.Address{Offset: a}
	}
	outside := map[uint64]bool{}
	for i, p := range m.pairs {
		name := namer.Name(tracefile.Site{ID: uint32(i + 1), Function: address(p.function), Return: address(p.site)})
		if p.host != 0 {
			// Only in recursion is a call site that equals the caller's own the true one.
			host := namer.Name(tracefile.Site{Function: address(p.host)}).Callee.Function
			if len(name.Callers) == 0 || name.Callers[0].Function != host {
				name.Inlined, name.Callers = true, []tracefile.Place{{Function: host}}
			}
		}
		if m.writer.Name(name); address(p.function).Module == 0 {
			outside[p.function] = true
		}
	}
	if len(outside) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("only an address is known of %s outside %s, as in a library or another run",
		terminal.Count(len(outside), "function"), image.Path)}
}
