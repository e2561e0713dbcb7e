package faultlog

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// nominalStack is where words are put if the log gives no address at all.
const nominalStack = 0x7ff00000

// Dump is the lines that a handler printed for one fault.
type Dump struct {
	Arch *cpu.Arch
	// First and Last are its first and last lines.
	First, Last Place
	// FileHash starts the SHA-256 of the firmware's file, where ESP-IDF gives it.
	FileHash string
	// Unplaced means that the addresses of its words are made up.
	Unplaced bool
	Trap     cpu.Trap

	printout cpu.Printout
	entries  []entry
	words    map[uint64]word
	owned    map[int]bool
}

// newDump returns nil if some lines say no more than any stack trace may.
func newDump(arch *cpu.Arch, entries []entry) *Dump {
	const fewestValues = 3
	d := &Dump{Arch: arch, entries: entries, owned: map[int]bool{}}
	var values []value
	var rows []*entry
	for i := range entries {
		e := &entries[i]
		if values, d.FileHash = append(values, e.values...), cmp.Or(d.FileHash, e.fileHash); e.row != nil {
			rows = append(rows, e)
		} else if !e.scanned {
			d.own(e)
		}
	}
	numbers := len(slices.DeleteFunc(slices.Clone(values), value.isPhrase))
	if numbers == 0 {
		return nil
	}
	for _, v := range dropGarbled(values, arch) {
		d.printout.Values = append(d.printout.Values, v.Labelled)
	}
	d.readMemory(rows)
	d.Trap = arch.Firmware.Explain(&d.printout)
	isNamed, hasPC := d.Trap.Name != "", len(arch.Firmware.Contexts(&d.printout)) > 0
	if d.Trap.Cause != cpu.Unexplained || isNamed && hasPC || (isNamed || hasPC) && (numbers >= fewestValues || len(d.words) > 0) {
		return d
	}
	return nil
}

func (d *Dump) own(e *entry) {
	if d.owned[e.Line] = true; d.First.Line == 0 || e.Line < d.First.Line {
		d.First = e.Place
	}
	if e.Line >= d.Last.Line {
		d.Last = e.Place
	}
}

// Owns reports whether a line is part of the dump, so that its numbers are no trace by themselves.
func (d *Dump) Owns(line int) bool { return d.owned[line] }

func (d *Dump) readMemory(rows []*entry) {
	t := newTable(rows, d.Arch.PointerSize)
	used := t.placeByAddress()
	if t.placeEncoded(d.entries); len(t.words) == 0 {
		if used = t.inTurn(); len(used) > 0 && !d.isListOfCalls(used) {
			t.placeFrom(d.startOfWords(used[0]), used)
		} else {
			used = nil
		}
	}
	for _, e := range used {
		d.own(e)
	}
	for i := range d.entries {
		if e := &d.entries[i]; e.scanned && len(t.words) > 0 {
			d.own(e)
		}
	}
	d.words = t.words
	for _, address := range slices.Sorted(maps.Keys(t.words)) {
		memory := d.printout.Memory
		if len(memory) == 0 || memory[len(memory)-1].End() != address {
			memory = append(memory, cpu.Stretch{Address: address})
		}
		last := &memory[len(memory)-1]
		last.Bytes = binary.LittleEndian.AppendUint64(last.Bytes, t.words[address].value)[:len(last.Bytes)+d.Arch.PointerSize]
		d.printout.Memory = memory
	}
}

// isListOfCalls tells a trace that is headed "Stack:" from the stack itself, which holds more than addresses near the pc.
func (d *Dump) isListOfCalls(rows []*entry) bool {
	const near = 16 << 20
	pc, _ := d.printout.First(d.Arch.RegisterNames[d.Arch.PC])
	return !slices.ContainsFunc(rows, func(e *entry) bool {
		return slices.ContainsFunc(e.row.words(), func(f field) bool { return f.value == 0 || f.value-pc+near > 2*near })
	})
}

// startOfWords returns the address of rows that have none: the stack pointer that their heading names, or else the first.
func (d *Dump) startOfWords(first *entry) uint64 {
	sp := d.Arch.RegisterNames[d.Arch.SP]
	pointers := slices.DeleteFunc(slices.Clone(d.printout.Values), func(v cpu.Labelled) bool { return !strings.HasSuffix(v.Name, sp) })
	for _, text := range []string{first.lead, first.row.heading, sp + " "} {
		if i := slices.IndexFunc(pointers, func(v cpu.Labelled) bool { return strings.Contains(" "+text, " "+v.Name+" ") }); i >= 0 {
			return pointers[i].Value
		}
	}
	if len(pointers) == 1 {
		return pointers[0].Value
	}
	d.printout.Values = slices.DeleteFunc(d.printout.Values, func(v cpu.Labelled) bool { return slices.Contains(pointers, v) })
	d.Unplaced = true
	return nominalStack
}

// Words returns the dump's words of memory, in no order.
func (d *Dump) Words() (values []uint64) {
	for _, w := range d.words {
		values = append(values, w.value)
	}
	return values
}

// LineAt returns the line that has the word at an address, or zero.
func (d *Dump) LineAt(address uint64) int { return d.words[address].line }

// LineOf returns the line that gives a register, or else the first.
func (d *Dump) LineOf(register cpu.Register) int {
	for _, e := range d.entries {
		if slices.ContainsFunc(e.values, func(v value) bool { return v.Name == d.Arch.RegisterNames[register] }) {
			return e.Line
		}
	}
	return d.First.Line
}

// Snapshot returns the board as it was at the fault. It has a thread for each way in which the
// registers can be read, of which one at most is right. The image may be nil.
func (d *Dump) Snapshot(image *module.Image) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Arch: d.Arch, Fault: &snapshot.Fault{Trap: &d.Trap}}
	var blocks []snapshot.Block
	for _, stretch := range d.printout.Memory {
		blocks = append(blocks, snapshot.Block{Address: stretch.Address, Data: stretch.Bytes})
	}
	if image != nil {
		s.Program, s.Modules = image.Path, []*module.Module{image.AsFirmware()}
		// A snapshot takes from a file only what cannot have been written to.
		for _, section := range image.Sections {
			if code := image.Bytes(section.Address); section.Code && len(code) > 0 && image.Segment(section.Address).Writable {
				blocks = append(blocks, snapshot.Block{Address: section.Address, Data: code[:min(uint64(len(code)), section.Size)]})
			}
		}
	}
	s.Memory = snapshot.NewBlocks(blocks)
	if !d.Trap.FrameLost {
		for _, registers := range d.Arch.Firmware.Contexts(&d.printout) {
			s.Threads = append(s.Threads, &snapshot.Thread{Registers: registers})
		}
	}
	return s
}
