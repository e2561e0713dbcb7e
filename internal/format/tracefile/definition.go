package tracefile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// MaxSite bounds a site's number.
const MaxSite = 1 << 24

// The tags of definitions. One with any other is skipped.
const (
	tagProcess = 1 + iota
	tagClock
	tagModule
	tagSite
	tagString
	tagName
	tagGap
	tagLinkage
	tagLayout
	tagSelection
	tagPatched
	tagCrash
)

// Process is one run of one program: a fork or an exec begins another.
type Process struct {
	ID, PID uint32
	Program string
}

// Clock says what time it was when a process's counter had some value.
type Clock struct {
	Process            uint32
	Ticks, Nanoseconds uint64
}

// Module is a program or library.
type Module struct {
	ID   uint32
	Main bool
	// End is the end of its last segment.
	End     uint64
	BuildID []byte
	Path    string
}

// Address is a module's own address, or the process's if Module is zero.
type Address struct {
	Module uint32
	Offset uint64
}

// Site is one way into a function. An inlined function has its own Hook, the
// return address of its entry hook, but the Return of the function that holds it.
type Site struct {
	ID                     uint32
	Function, Return, Hook Address
	// SharesFrame means that it was first seen in its caller's frame, as an inlined function is.
	SharesFrame bool
	// Inexact means that its calls may return unseen. An Unwind then says only that one has ended by now.
	Inexact bool
	// Imported means that it calls into a shared library, and Function is the stub or the slot that it goes through.
	Imported bool
}

// Place is a line in a function. What is not known is zero.
type Place struct {
	Function, File string
	Line           int
}

// Name is what a site's addresses mean.
type Name struct {
	Site    uint32
	Inlined bool
	// Inexact and Imported are the Site's.
	Inexact, Imported bool
	Callee            Place
	// Linkage is the callee's name as the linker knows it, or empty if that is Callee.Function.
	Linkage string
	// Callers is the call site, then the calls by which its function was inlined.
	Callers []Place
}

// The flags of a site, and of its name.
const (
	siteInlined = 1 << iota
	siteInexact
	siteImported
)

// Selection is the patterns that chose which functions were recorded.
type Selection struct{ Only, Exclude []string }

// Patched counts the functions of a file that had no hooks.
type Patched struct {
	Path string
	// Functions were patched, and Inexact of those may return unseen. LeftAlone were wanted, but not safe to patch.
	Functions, Inexact, LeftAlone uint64
}

// Crash is the end of a process. Signal and Kind are as in a report, and hold nothing of its memory.
type Crash struct {
	PID, Thread  uint32
	Signal, Kind string
}

// Gap is a program or library whose calls are missing.
type Gap struct {
	PID  uint32
	Path string
	// Why completes a sentence that starts with the path.
	Why string
}

// Definitions are what events refer to, in the order that they were read.
type Definitions struct {
	Processes  []Process
	Clocks     []Clock
	Modules    []Module
	Sites      []Site
	Names      []Name
	Gaps       []Gap
	Layouts    []Layout
	Selections []Selection
	Patched    []Patched
	Crashes    []Crash

	strings []string
}

// Parse adds the definitions in a chunk. It returns cursor.ErrShort if the last one is cut off.
func (d *Definitions) Parse(data []byte) error {
	for c := cursor.New(data, cursor.Little); c.Left() > 0; {
		tag := c.ULEB()
		fields := c.Sub(c.ULEB())
		if c.Err() != nil {
			return c.Err()
		}
		if d.parse(tag, &fields); errors.Is(fields.Err(), cursor.ErrShort) {
			return errors.New("a definition lacks some of its fields")
		} else if fields.Err() != nil {
			return fields.Err()
		}
	}
	return nil
}

func (d *Definitions) parse(tag uint64, c *cursor.Cursor) {
	switch tag {
	case tagProcess:
		d.Processes = append(d.Processes, Process{ID: uint32(c.ULEB()), PID: uint32(c.ULEB()), Program: string(c.Bytes(c.ULEB()))})
	case tagClock:
		d.Clocks = append(d.Clocks, Clock{Process: uint32(c.ULEB()), Ticks: c.ULEB(), Nanoseconds: c.ULEB()})
	case tagModule:
		d.Modules = append(d.Modules, Module{
			ID: uint32(c.ULEB()), Main: c.ULEB()&1 != 0, End: c.ULEB(),
			BuildID: bytes.Clone(c.Bytes(c.ULEB())), Path: string(c.Bytes(c.ULEB())),
		})
	case tagSite:
		site := Site{ID: siteNumber(c), Function: address(c), Return: address(c), Hook: address(c)}
		flags := c.ULEB()
		site.SharesFrame, site.Inexact, site.Imported = flags&siteInlined != 0, flags&siteInexact != 0, flags&siteImported != 0
		if c.Err() == nil {
			d.Sites = append(d.Sites, site)
		}
	case tagGap:
		d.Gaps = append(d.Gaps, Gap{PID: uint32(c.ULEB()), Path: string(c.Bytes(c.ULEB())), Why: string(c.Bytes(c.ULEB()))})
	case tagString:
		d.strings = append(d.strings, string(c.Rest()))
	case tagName:
		site, flags := siteNumber(c), c.ULEB()
		name := Name{Site: site, Inlined: flags&siteInlined != 0, Inexact: flags&siteInexact != 0, Imported: flags&siteImported != 0, Callee: d.place(c)}
		for n := c.ULEB(); n > 0 && c.Err() == nil; n-- {
			name.Callers = append(name.Callers, d.place(c))
		}
		if c.Err() == nil {
			d.Names = append(d.Names, name)
		}
	case tagLinkage:
		if linkage := d.text(c); len(d.Names) > 0 {
			d.Names[len(d.Names)-1].Linkage = linkage
		}
	case tagSelection:
		d.Selections = append(d.Selections, Selection{Only: texts(c), Exclude: texts(c)})
	case tagPatched:
		d.Patched = append(d.Patched, Patched{Path: string(c.Bytes(c.ULEB())), Functions: c.ULEB(), Inexact: c.ULEB(), LeftAlone: c.ULEB()})
	case tagCrash:
		d.Crashes = append(d.Crashes, Crash{PID: uint32(c.ULEB()), Thread: uint32(c.ULEB()), Signal: string(c.Bytes(c.ULEB())), Kind: string(c.Bytes(c.ULEB()))})
	case tagLayout:
		if layout := d.layout(c); c.Err() == nil {
			d.Layouts = append(d.Layouts, layout)
		}
	}
}

func siteNumber(c *cursor.Cursor) uint32 {
	id := c.ULEB()
	if c.Err() == nil && (id == 0 || id > MaxSite) {
		c.Fail(fmt.Errorf("a call site is numbered %d, outside 1 to %d", id, MaxSite))
	}
	return uint32(id)
}

func address(c *cursor.Cursor) Address { return Address{Module: uint32(c.ULEB()), Offset: c.ULEB()} }

func (d *Definitions) place(c *cursor.Cursor) Place {
	return Place{Function: d.text(c), File: d.text(c), Line: int(c.ULEB() & (1<<31 - 1))}
}

func (d *Definitions) text(c *cursor.Cursor) string {
	n := c.ULEB()
	if n > uint64(len(d.strings)) {
		c.Fail(errors.New("a name refers to a string that is not defined"))
	}
	if n == 0 || c.Err() != nil {
		return ""
	}
	return d.strings[n-1]
}

func texts(c *cursor.Cursor) (all []string) {
	for n := c.ULEB(); n > 0 && c.Err() == nil; n-- {
		all = append(all, string(c.Bytes(c.ULEB())))
	}
	return all
}

func appendTexts(data []byte, texts []string) []byte {
	data = cursor.AppendULEBs(data, uint64(len(texts)))
	for _, text := range texts {
		data = appendBytes(data, text)
	}
	return data
}

func appendBytes[Text string | []byte](data []byte, text Text) []byte {
	return append(cursor.AppendULEBs(data, uint64(len(text))), text...)
}
