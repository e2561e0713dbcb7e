package pe

import (
	stdpe "debug/pe"
	"encoding/binary"
	"sort"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

const (
	functionSize = 12
	flagChained  = 4
	// maxChain bounds a chain of unwind entries, as Windows does.
	maxChain = 32
)

// Unwind operations.
const (
	opPush = iota
	opAllocLarge
	opAllocSmall
	opSetFrame
	opSave
	opSaveFar
	opEpilogue
	opSpare
	opSaveXMM
	opSaveXMMFar
	opMachineFrame
)

// DWARF's numbers for x64 registers.
const (
	rsp rule.Register = 7
	rip rule.Register = 16
)

// registers turns the processor's register numbers into DWARF's.
var registers = [16]rule.Register{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// function is a RUNTIME_FUNCTION: a function, or a part of one.
type function struct{ start, end, info uint32 }

func readFunction(c *cursor.Cursor) function { return function{c.U32(), c.U32(), c.U32()} }

// unwindInfo is an UNWIND_INFO.
type unwindInfo struct {
	prologue                   uint32
	frameRegister, frameOffset uint8
	codes                      []byte
	// parent is the entry whose prologue has already run, if chained.
	parent  function
	chained bool
}

// Unwind is an x64 image's .pdata and .xdata, as a rule.Table.
type Unwind struct {
	file  *File
	pdata []byte
}

// Unwind returns the image's x64 unwind table, or nil.
func (f *File) Unwind() *Unwind {
	pdata := f.Directory(stdpe.IMAGE_DIRECTORY_ENTRY_EXCEPTION)
	if f.Machine != stdpe.IMAGE_FILE_MACHINE_AMD64 || len(pdata) < functionSize {
		return nil
	}
	return &Unwind{f, pdata}
}

func (u *Unwind) find(address uint64) (function, bool) {
	after := sort.Search(len(u.pdata)/functionSize, func(i int) bool {
		return uint64(binary.LittleEndian.Uint32(u.pdata[i*functionSize:])) > address
	})
	if after == 0 {
		return function{}, false
	}
	c := cursor.New(u.pdata[(after-1)*functionSize:], cursor.Little)
	entry := readFunction(&c)
	return entry, address < uint64(entry.end)
}

func (u *Unwind) info(entry function) (unwindInfo, bool) {
	c := cursor.New(u.file.Bytes(entry.info&^1), cursor.Little)
	// An odd address leads straight to another entry.
	if entry.info&1 != 0 {
		return unwindInfo{parent: readFunction(&c), chained: true}, c.Err() == nil
	}
	first, prologue, count, frame := c.U8(), c.U8(), c.U8(), c.U8()
	info := unwindInfo{
		prologue: uint32(prologue), frameRegister: frame & 15, frameOffset: frame &^ 15,
		codes: c.Bytes(2 * uint64(count)), chained: first>>3&flagChained != 0,
	}
	if info.chained {
		c.Align(4)
		info.parent = readFunction(&c)
	}
	version := first & 7
	return info, c.Err() == nil && (version == 1 || version == 2)
}

// Extent implements rule.Table.
func (u *Unwind) Extent(address uint64) (start, end uint64, ok bool) {
	entry, ok := u.find(address)
	if !ok {
		return 0, 0, false
	}
	// MSVC cuts a function into adjoining parts wherever it saves another register.
	root := u.root(entry)
	first, last := entry, entry
	for first.start != root.start {
		before, ok := u.find(uint64(first.start) - 1)
		if !ok || before.start >= first.start || u.root(before) != root {
			break
		}
		first = before
	}
	for {
		after, ok := u.find(uint64(last.end))
		if !ok || u.root(after) != root {
			return uint64(first.start), uint64(last.end), true
		}
		last = after
	}
}

// root returns the entry that holds the start of the function.
func (u *Unwind) root(entry function) function {
	for range maxChain {
		info, ok := u.info(entry)
		if !ok || !info.chained {
			break
		}
		entry = info.parent
	}
	return entry
}

// Rule implements rule.Table. It is right anywhere but in an epilogue, which holds no calls.
func (u *Unwind) Rule(address uint64) (rule.Rule, bool) {
	entry, ok := u.find(address)
	if !ok {
		return rule.Rule{}, false
	}
	undone := frame{base: rsp}
	executed := uint32(address) - entry.start
	for range maxChain {
		info, ok := u.info(entry)
		if !ok || !undone.undo(info, executed) {
			break
		}
		if !info.chained {
			return undone.rule(), true
		}
		entry, executed = info.parent, ^uint32(0)
	}
	return rule.Rule{}, false
}
