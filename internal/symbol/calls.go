package symbol

import (
	stddwarf "debug/dwarf"
	"slices"

	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// CallSite is what the compiler recorded of a call.
type CallSite struct {
	// Return is the address after the call, or after the jump of a tail call. Where clang
	// gives only the jump's own address, it is one more than that: Return-1 is always inside.
	Return uint64
	Tail   bool
	// Callee is the linkage name of what is called. It is empty for an indirect call.
	Callee string
	// Target is the callee's entry, if HasTarget says that it is known to be in this image.
	Target    uint64
	HasTarget bool
	// Entry has the parameters as its children.
	Entry dwarf.Entry
}

func (t *Table) functionEntry(address uint64) dwarf.Entry {
	if t.DWARF == nil {
		return dwarf.Entry{}
	}
	return t.DWARF.FunctionAt(address)
}

// Entry returns where the function around an address is called, even from a .cold part, if DWARF describes it.
func (t *Table) Entry(address uint64) (uint64, bool) { return t.functionEntry(address).EntryAddress() }

// CallSite returns the call that returns to an address, if the compiler recorded it.
func (t *Table) CallSite(returnAddress uint64) (CallSite, bool) {
	for _, site := range t.callSites(t.functionEntry(returnAddress - 1)) {
		if site.Return == returnAddress {
			return t.resolve(site), true
		}
	}
	return CallSite{}, false
}

func (t *Table) callSites(function dwarf.Entry) []dwarf.CallSite {
	return t.sites.Get(function, dwarf.Entry.CallSites)
}

// TailCalls returns those of the function around an address, and whether the compiler vouches that there are no others.
func (t *Table) TailCalls(address uint64) (calls []CallSite, complete bool) {
	function := t.functionEntry(address)
	for _, site := range t.callSites(function) {
		if site.Tail {
			calls = append(calls, t.resolve(site))
		}
	}
	return calls, function.ListsAllTailCalls()
}

func (t *Table) resolve(site dwarf.CallSite) CallSite {
	callee := site.Callee()
	call := CallSite{Return: site.Return, Tail: site.Tail, Entry: site.Entry, Callee: string(callee.LinkageName())}
	if callee.Tag() != stddwarf.TagSubprogram {
		// clang gives the variable that an indirect call goes through.
		call.Callee = ""
		return call
	}
	if call.Callee == "" {
		call.Callee = callee.Name()
	}
	if call.Target, call.HasTarget = callee.EntryAddress(); call.HasTarget {
		return call
	}
	if !callee.Inherited(stddwarf.AttrExternal).Flag() {
		call.Target, call.HasTarget = site.Entry.Unit().OnlyInstance(callee).EntryAddress()
		if call.HasTarget {
			return call
		}
	}
	symbols := slices.DeleteFunc(t.Named(call.Callee), func(s Symbol) bool { return s.Data })
	if slices.ContainsFunc(symbols, func(s Symbol) bool { return !s.Local }) {
		symbols = slices.DeleteFunc(symbols, func(s Symbol) bool { return s.Local })
	}
	if len(symbols) > 0 && !slices.ContainsFunc(symbols, func(s Symbol) bool { return s.Address != symbols[0].Address }) {
		call.Target, call.HasTarget = symbols[0].Address, true
	}
	return call
}
