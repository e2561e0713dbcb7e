package snapshot

import (
	"errors"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/module"
)

// A core leaves code out, but it holds addresses of code. Those show a build whose
// functions have moved, even if no size and no dumped byte of the file has changed.

// Bounds on what is read: of the constant tables, of each stack, and how many stacks.
const comparedTableSize, comparedStackSize, comparedStacks = 64 << 10, 16 << 10, 16

var (
	errTables = errors.New("its functions are not where the tables in memory have them")
	errStack  = errors.New("the return addresses on a stack do not follow its calls")
)

// sameFunctionTables compares a file's constant pointers to its own code, such as those of virtual tables, with memory.
func (s *moduleSearch) sameFunctionTables(image *module.Image, bias uint64) bool {
	for slot, want := range image.ConstantCodePointers(comparedTableSize) {
		loaded := cursor.New(Read(s.Memory, s.Arch.Wrap(bias+slot), s.Arch.PointerSize), s.Arch.Order)
		if got := s.Arch.Wrap(loaded.Uint(s.Arch.PointerSize) - bias); got != want && got != s.Arch.Wrap(-bias) && image.Code().Holds(got) {
			return false
		}
	}
	return true
}

// weighStacks says whether a stack speaks against a file, and whether it does so beyond doubt. A stack of the right
// build may have a stray: the pc that a signal saved, or an old return address that was overwritten in part.
// Of 259 modules in real crashes, none had more than one.
func (s *moduleSearch) weighStacks(image *module.Image, bias uint64) (doubtful, refuted bool) {
	for _, thread := range s.Threads[:min(len(s.Threads), comparedStacks)] {
		returns, strays := s.countCodeAddresses(thread, image, bias)
		doubtful = doubtful || strays >= 2 && strays > returns
		refuted = refuted || strays >= 3 && strays > 2*returns
	}
	return doubtful, refuted
}

// countCodeAddresses counts the distinct words of a stack that follow a call in an image, and the strays.
func (s *moduleSearch) countCodeAddresses(thread *Thread, image *module.Image, bias uint64) (returns, strays int) {
	seen := map[uint64]bool{}
	stack := Read(s.Memory, thread.Registers.Value(s.Arch.SP), comparedStackSize)
	for c := cursor.New(stack, s.Arch.Order); c.Left() >= s.Arch.PointerSize; {
		place := s.PlaceOf(c.Uint(s.Arch.PointerSize))
		place.Address = s.Arch.Wrap(place.Address - bias)
		if segment := image.Segment(place.Address); segment == nil || !segment.Executable || seen[place.Address] {
			continue
		}
		seen[place.Address] = true
		if len(image.Code().CallsBefore(place)) > 0 {
			returns++
		} else if isStray(image, place) {
			strays++
		}
	}
	return returns, strays
}

// isStray reports whether an address that follows no call lies inside a function, where no pointer to it would.
func isStray(image *module.Image, place cpu.Place) bool {
	start, _, ok := image.Extent(place.Address)
	if function, named := image.Symbols().At(place.Address); !ok || start == place.Address || named && function.Address == place.Address {
		return false
	}
	// A signal saves rcx, in which x86-64 leaves the address after a system call.
	if image.Arch.Set(place.Mode).Unreadable != "" || image.Arch.FollowsSystemCall(place, image.Bytes) {
		return false
	}
	// An unwinder steps back from a return address by one.
	return !image.InPLT(place.Address) && len(image.Code().CallsBefore(place.At(place.Address+1))) == 0
}
