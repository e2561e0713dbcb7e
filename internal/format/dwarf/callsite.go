package dwarf

import "debug/dwarf"

// GNU's call sites, from before DWARF 5.
const (
	tagGNUCallSite Tag = 0x4109

	attrGNUTailCall         Attr = 0x2115
	attrGNUAllTailCallSites Attr = 0x2116
	attrGNUAllCallSites     Attr = 0x2117
)

// CallSite is a call instruction, or a jump that stands for one.
type CallSite struct {
	// Entry has the parameters as its children.
	Entry Entry
	// Return is the address after the instruction. For a tail call clang gives
	// only the instruction's own address; Return is then one more than that.
	Return uint64
	Tail   bool
}

// Callee returns the function that is called, unless the call is indirect.
func (s CallSite) Callee() Entry {
	if v := s.Entry.Attr(dwarf.AttrCallOrigin); v.Valid() {
		return v.Entry()
	}
	return s.Entry.Attr(dwarf.AttrAbstractOrigin).Entry()
}

// CallSites returns those in a function, its inlined calls included.
func (e Entry) CallSites() []CallSite {
	var sites []CallSite
	e.Walk(func(e Entry, _ int) bool {
		tag := e.abbrev.tag
		if tag != dwarf.TagCallSite && tag != tagGNUCallSite {
			return isBlock(tag) || tag == dwarf.TagInlinedSubroutine
		}
		site := CallSite{Entry: e}
		for attr, value := range e.Attrs() {
			switch attr {
			case dwarf.AttrCallReturnPC, dwarf.AttrLowpc:
				site.Return, _ = value.Address()
			case dwarf.AttrCallPC:
				if address, ok := value.Address(); ok && site.Return == 0 {
					site.Return = address + 1
				}
			case dwarf.AttrCallTailCall, attrGNUTailCall:
				site.Tail = value.Flag()
			}
		}
		sites = append(sites, site)
		return false
	})
	return sites
}

// ListsAllTailCalls reports whether the compiler vouches that a function has no tail calls but those in CallSites.
func (e Entry) ListsAllTailCalls() bool {
	for attr, value := range e.Attrs() {
		switch attr {
		case dwarf.AttrCallAllCalls, dwarf.AttrCallAllTailCalls, attrGNUAllCallSites, attrGNUAllTailCallSites:
			return value.Flag()
		}
	}
	return false
}

// OnlyInstance returns the unit's function that has the code of a declared or abstract one, unless there are clones.
func (u *Unit) OnlyInstance(function Entry) Entry {
	var found Entry
	declaration, functions := function.Declaration(), u.all().functions
	for i := range functions {
		if e := u.read(functions[i].pos); e.Declaration() == declaration {
			if found.Valid() {
				return Entry{}
			}
			found = e
		}
	}
	return found
}
