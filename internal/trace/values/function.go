package values

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
)

// function decides where one function's values are. The calling convention says, unless an optimizer
// may have changed it, or what is observed contradicts it. Then only what is observed counts.
type function struct {
	*debuginfo.Prototype
	image  *module.Image
	arch   *cpu.Arch
	symbol symbol.Symbol

	prologue   func() *prologue
	setsUpLate func() bool
}

func newFunction(image *module.Image, address uint64) *function {
	prototype := image.Symbols().Prototype(address)
	s, named := image.Symbols().At(address)
	if prototype == nil || !named || s.Address != address {
		return nil
	}
	f := &function{Prototype: prototype, image: image, arch: image.Arch, symbol: s}
	f.prologue = sync.OnceValue(func() *prologue { return readPrologue(image, address) })
	f.setsUpLate = sync.OnceValue(func() bool { return lowersStack(image, f.prologue().end, address+s.Size) })
	return f
}

func (f *function) isClone() bool {
	return strings.Contains(f.symbol.Name, ".isra") || strings.Contains(f.symbol.Name, ".constprop") || f.isPart()
}

// isPart reports whether the code is only what was left of a function once its start had been inlined.
func (f *function) isPart() bool {
	return strings.Contains(f.symbol.Name, ".part") || strings.Contains(f.symbol.Name, ".cold")
}

// mayBeChanged reports whether an optimizer was free to choose how the function is called.
func (f *function) mayBeChanged() bool {
	// ThinLTO gives a local function this suffix to share it, which does not undo a change.
	isLocal := f.symbol.Local || strings.Contains(f.symbol.Name, ".llvm.")
	return f.Unusual || f.isClone() || f.MayHideChanges && isLocal && !f.image.Code().AddressTaken(f.symbol.Address)
}

// byConvention returns where the values are if nothing was changed: see placeInC.
func (f *function) byConvention() (*cpu.Location, []cpu.Location) {
	if !f.Rust || f.Result == nil {
		return placeInC(f.Prototype, f.arch)
	}
	result, arguments := placeInRust(f.Prototype, f.arch)
	// Debug info does not say which functions are extern "C". Most with a plain name are, and any other may be.
	resultInC, argumentsInC := placeInC(f.Prototype, f.arch)
	if strings.HasPrefix(f.symbol.Name, "_ZN") || strings.HasPrefix(f.symbol.Name, "_R") {
		if result != nil && mayBeForC(f.Result) && (!reflect.DeepEqual(result, resultInC) || isLoneFloat(f.Result)) && !f.isSeenIn(*result) {
			result = nil
		}
		return result, arguments
	}
	agreed := 0
	for agreed < min(len(arguments), len(argumentsInC)) && reflect.DeepEqual(arguments[agreed], argumentsInC[agreed]) {
		agreed++
	}
	if !reflect.DeepEqual(result, resultInC) {
		result = nil
	}
	return result, arguments[:agreed]
}

// isSeenIn reports whether the code shows the result to be at a location.
func (f *function) isSeenIn(result cpu.Location) bool {
	return !slices.ContainsFunc(result.Pieces, func(p cpu.Piece) bool {
		if result.Indirect {
			return !isRead(f.image, f.symbol.Address, p.Register)
		}
		// GCC keeps a value of its own in a scratch register across a call that it knows to leave that alone.
		return !isReadByCaller(f.image, f.symbol.Address, p.Register) || f.isClone() && !isWritten(f.image, f.symbol.Address, p.Register)
	})
}

// locate returns where each argument is, and the result. What is in doubt has no pieces.
func (f *function) locate() (arguments []place, result cpu.Location) {
	returned, passed := f.byConvention()
	var observed []place
	var contradicted []int
	for i := range f.Parameters {
		if observed = append(observed, f.observe(&f.Parameters[i])); i < len(passed) && observed[i].contradicts(passed[i]) {
			contradicted = append(contradicted, i)
		}
	}
	if arguments = f.unassigned(observed); f.mayBeChanged() {
		return arguments, f.changedResult(returned, observed)
	}
	for i := range arguments {
		// LLVM's callers pass rubbish for a parameter that is not used, which then has no location, or that of its next value.
		isUnused := f.MayHideChanges && (len(f.Parameters[i].Location) == 0 || observed[i].constant != nil || slices.Contains(contradicted, i))
		switch {
		case isUnused:
			arguments[i] = place{}
		case i < len(passed) && contradicted == nil:
			arguments[i] = place{Location: passed[i]}
		}
	}
	if returned == nil || contradicted != nil {
		return arguments, cpu.Location{}
	}
	return arguments, *returned
}

// unassigned drops the places that may be those of a later value. A first statement
// that assigns to a parameter may take no code, and then LLVM gives only the new location.
func (f *function) unassigned(observed []place) []place {
	kept := slices.Clone(observed)
	for i, p := range observed {
		others := slices.Delete(slices.Clone(observed), i, i+1)
		if slices.ContainsFunc(others, func(other place) bool { return p.shares(other.Location) }) ||
			p.constant != nil && !f.isClone() && !f.mayHaveLost(observed) || slices.ContainsFunc(p.Pieces, f.isFilledLater) {
			kept[i] = place{}
		}
	}
	return kept
}

// isFilledLater reports whether a piece is in a part of the caller's stack that the prologue stores to, as with ms_abi.
func (f *function) isFilledLater(piece cpu.Piece) bool {
	return piece.Register == cpu.None && slices.ContainsFunc(f.prologue().spills, func(spill cpu.Piece) bool { return spill.Offset-piece.Stack < piece.Size })
}

// mayHaveLost reports whether LLVM may have dropped a parameter, so that a constant is what every caller would have passed.
func (f *function) mayHaveLost(observed []place) bool {
	return f.mayBeChanged() && (f.Unusual || !f.MarksChanges) && !slices.ContainsFunc(slices.Concat(f.arch.Arguments, f.arch.Passing.Floats), func(r cpu.Register) bool {
		register := cpu.Location{Pieces: []cpu.Piece{{Register: r}}}
		return !slices.ContainsFunc(observed, func(p place) bool { return p.shares(register) }) && isRead(f.image, f.symbol.Address, r)
	})
}

// changedResult returns where the result is, if the code shows that it was kept.
func (f *function) changedResult(usual *cpu.Location, arguments []place) cpu.Location {
	switch {
	case usual == nil || f.isPart():
	case !usual.Indirect:
		if f.MarksChanges && !f.Unusual || f.isSeenIn(*usual) {
			return *usual
		}
	case !f.isClone():
		// LLVM may make the result's address an ordinary first argument.
		for _, r := range []cpu.Register{usual.Pieces[0].Register, f.arch.Arguments[0]} {
			address := cpu.Location{Pieces: []cpu.Piece{{Size: word, Register: r}}, Indirect: true}
			if !slices.ContainsFunc(arguments, func(p place) bool { return p.shares(address) }) && f.isSeenIn(address) {
				return address
			}
		}
	}
	return cpu.Location{}
}
