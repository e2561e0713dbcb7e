package cpu

import (
	"sync"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// Code is a stretch of instructions, from which it works out frame rules and
// calls. Only Arch, Address and Bytes are needed. It remembers what it has
// learnt, so keep it; it is safe for concurrent use.
type Code struct {
	Arch    *Arch
	Address uint64
	Bytes   []byte

	// Bounds returns the function around an address, from symbols or tables.
	Bounds func(address uint64) (Function, bool)
	// Name returns the name of the function that starts at an address, or of the
	// one that is imported through a slot there, or nothing.
	Name func(address uint64) string
	// Entry is where the process starts, with its Thumb bit.
	Entry uint64
	// GOT is what position-independent i386 and ARM code counts its data from.
	GOT uint64
	// CalleesPop is set if functions commonly pop their own arguments, as on 32-bit Windows.
	CalleesPop bool

	lock      sync.Mutex
	callees   map[place]callee
	nesting   int
	functions map[place]*analysis
	// cachedBlocks counts the states that functions holds.
	cachedBlocks int
	index        *branchIndex
}

// Function is the code of a function.
type Function struct {
	Start, End uint64
	// Part marks code that the compiler moved out of its function, such as f.cold.
	Part bool
	// Owner is the entry of a part's function, or zero if that is unknown.
	Owner uint64
}

// from returns the bytes from an address on.
func (c *Code) from(address uint64) []byte {
	if address-c.Address >= uint64(len(c.Bytes)) {
		return nil
	}
	return c.Bytes[address-c.Address:]
}

// before returns the bytes that lead up to an address.
func (c *Code) before(address uint64) []byte {
	if address-c.Address > uint64(len(c.Bytes)) {
		return nil
	}
	return c.Bytes[:address-c.Address]
}

func (c *Code) end() uint64 { return c.Address + uint64(len(c.Bytes)) }

func (c *Code) bounds(address uint64) (Function, bool) {
	if c.Bounds == nil {
		return Function{}, false
	}
	f, ok := c.Bounds(address)
	f.End = min(f.End, c.end())
	return f, ok && f.Start >= c.Address && f.Start <= address && address < f.End
}

// Rule returns the frame rule at a pc, from the function's own instructions. It
// refuses where they leave doubt. In a thread's root, the return address is Undefined.
func (c *Code) Rule(pc PC, thumb bool) (rule.Rule, bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	at, ok := c.instructionAt(pc, thumb)
	if !ok {
		return rule.Rule{}, false
	}
	if c.isRoot(pc, at) {
		return c.Arch.rootRule(), true
	}
	// Where nothing says where the function starts, reading on to its return is
	// cheaper than finding out, and is usually conclusive.
	_, bounded := c.bounds(pc.Lookup())
	var ahead reading
	if !bounded {
		if ahead = c.readToReturn(pc, at); ahead.trust == sure {
			return ahead.rule, true
		}
	}
	if s, isGuess := c.stateAt(pc, at); s != nil && (!isGuess || ahead.trust < likely || pc.IsReturn()) {
		if r, ok := c.Arch.ruleFromEntry(s); ok {
			return r, true
		}
	}
	if bounded {
		ahead = c.readToReturn(pc, at)
	}
	return ahead.rule, ahead.trust >= likely
}

// CFAOffset returns how far the CFA is above a register at a pc, if that is
// fixed. For the stack pointer, that is the size of the frame.
func (c *Code) CFAOffset(pc PC, thumb bool, register Register) (int64, bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	at, ok := c.instructionAt(pc, thumb)
	if !ok || register >= None {
		return 0, false
	}
	if _, bounded := c.bounds(pc.Lookup()); !bounded && register == c.Arch.SP {
		if ahead := c.readToReturn(pc, at); ahead.trust == sure && ahead.rule.CFA.Register == register {
			return ahead.rule.CFA.Offset, true
		}
	}
	s, _ := c.stateAt(pc, at)
	if s == nil || s.registers[register].origin != initial(c.Arch.SP).origin {
		return 0, false
	}
	return c.Arch.pushedByCall() - s.registers[register].offset, true
}

// instructionAt returns the place of the instruction that a frame is executing.
func (c *Code) instructionAt(pc PC, thumb bool) (place, bool) {
	thumb = thumb && c.Arch == ARM
	if !pc.IsReturn() {
		return place{pc.Address(), thumb}, c.from(pc.Address()) != nil && pc.Address()%c.Arch.alignment(thumb) == 0
	}
	calls := c.Arch.CallsBefore(c.before(pc.Address()), pc.Address(), thumb)
	if len(calls) == 0 {
		return place{}, false
	}
	return place{calls[0].Address, thumb}, true
}

// stateAt returns the state at a pc, counted from its function's entry, or nil.
// At a return address, what the callee may have changed is unknown.
func (c *Code) stateAt(pc PC, at place) (_ *state, isGuess bool) {
	a := c.analysisAround(place{pc.Lookup(), at.thumb})
	if a == nil || a.unsound {
		return nil, false
	}
	s, in := a.stateAt(pc.Lookup())
	if s != nil && pc.IsReturn() {
		if in.Flow != Calls || in.End() != pc.Address() {
			return nil, false
		}
		a.afterCall(s, &in, 0)
	}
	if s != nil && !a.bounded && c.Arch.LR == None && !a.endsAt(a.start.address) && !c.followsConvention(s, &in) {
		return nil, false // nothing calls it, so it is more likely a fragment than a function
	}
	return s, !a.reaches(pc.Lookup())
}

// followsConvention reports whether x86 code has kept its caller's registers and, at a call, aligned the stack.
func (c *Code) followsConvention(s *state, in *Instruction) bool {
	a := c.Arch
	for r := range None {
		if a.Preserved.Has(r) && a.savedFromEntry(s, r).How == rule.Undefined {
			return false
		}
	}
	depth, fixed := a.depth(s)
	return in.Flow != Calls || !fixed || c.alignmentAt(in, depth) == possible || a == I386 && c.alignmentAt(in, depth) == unusual
}
