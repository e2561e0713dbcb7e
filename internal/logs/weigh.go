package logs

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
)

// evidence is what speaks for a placement. Each address counts once.
type evidence struct {
	// calls counts return addresses that follow a call.
	calls int
	// proofs counts what chance hardly brings about: a name, a trampoline or bytes that match, or a call to the frame above.
	proofs int
	// names counts those of the proofs that are names.
	names int
}

// chance estimates how likely a wrong placement is to find this much.
func (e evidence) chance() float64 {
	const ofCall, ofProof = 1.0 / 32, 1.0 / 1024
	return math.Pow(ofCall, float64(e.calls)) * math.Pow(ofProof, float64(e.proofs))
}

// misfit is a frame that speaks against a binary. It is worded only if it is shown.
type misfit struct {
	line int
	at   uint64
	how  string
}

func (m misfit) Error() string { return fmt.Sprintf("0x%x, on line %d, %s", m.at, m.line, m.how) }

// weigh tests the sites that are placed in an image against its code and symbols.
func weigh(sites []*site, image *module.Image) (evidence, error) {
	var found evidence
	if id := sites[0].id; len(id) > 0 && bytes.Equal(id, image.ID) {
		return evidence{proofs: 2}, nil
	}
	var unexplained []*site
	var misnamed error
	misnamings, seen := 0, make(map[uint64]bool)
	for _, s := range sites {
		if s.image != image || seen[s.at] {
			continue
		}
		seen[s.at] = true
		if err := weighBytes(s, &found); err != nil {
			return found, err
		}
		if !weighCall(s, &found) {
			if unexplained = append(unexplained, s); len(unexplained) > 2 {
				break
			}
		}
		if agrees, known := hasName(s); agrees {
			found.proofs++
			found.names++
		} else if known {
			misnamings, misnamed = misnamings+1, misfit{s.line, s.at, "is not in " + s.name}
		}
	}
	// The linker may have folded two functions into one, so a name that agrees outweighs one that does not.
	if misnamings > found.names {
		return found, misnamed
	}
	for _, s := range unexplained {
		if !isExcused(s, found, len(unexplained)) {
			if !isCode(image, s.at) {
				return found, misfit{s.line, s.at, "is outside its code"}
			}
			return found, misfit{s.line, s.at, "follows no call"}
		}
	}
	return found, nil
}

func weighBytes(s *site, found *evidence) error {
	code := s.image.Bytes(s.at)
	n := min(len(code), len(s.code))
	if n == 0 {
		return nil
	}
	// Breakpoints and relocations alter the odd byte in memory.
	if !bytes.Equal(code[:min(n, 2)], s.code[:min(n, 2)]) || differences(code[:n], s.code[:n]) > n/4 {
		return misfit{s.line, s.at, "holds other instructions than the log shows"}
	}
	found.proofs++
	return nil
}

func differences(a, b []byte) (count int) {
	for i := range a {
		if a[i] != b[i] {
			count++
		}
	}
	return count
}

// weighCall reports whether a site is as its role demands.
func weighCall(s *site, found *evidence) bool {
	switch {
	case s.role == exact:
		return true
	case !isCode(s.image, s.at) && !isCode(s.image, s.at-1):
		return false
	case !s.image.ShowsCalls():
		return true
	case isTrampoline(s):
		found.proofs++
		return true
	}
	returnAddress, follows := returnAddressOf(s)
	if !follows {
		return isInterrupted(s, true) && startsInstruction(s)
	}
	if found.calls++; callsFrameAbove(s, returnAddress) {
		found.proofs++
	}
	return true
}

// isCode is true where an image does not say which parts are code.
func isCode(image *module.Image, at uint64) bool {
	segment := image.Segment(at)
	return len(image.Segments) == 0 || segment != nil && segment.Executable
}

// returnAddressOf returns the return address that a site stands for, if that follows a call.
func returnAddressOf(s *site) (uint64, bool) {
	for _, step := range stepsBack(s) {
		if _, follows := s.image.CallSite(s.at + step); follows {
			return s.at + step, true
		}
	}
	return 0, false
}

// stepsBack lists what a site's producer may have taken from a return address.
func stepsBack(s *site) []uint64 {
	switch {
	case s.role != stepped:
		return []uint64{0}
	case isUnaligned(s.image):
		return []uint64{1}
	}
	return []uint64{4, 2, 1, 3, 8}
}

// isUnaligned reports whether an image's instructions may start at any byte.
func isUnaligned(image *module.Image) bool {
	return image.Arch != nil && image.Arch.Set(cpu.Standard).Alignment == 1
}

// callsFrameAbove reports whether a site's call goes straight to the function of the frame above it.
func callsFrameAbove(s *site, returnAddress uint64) bool {
	above := s.previous
	if above == nil || above.image != s.image {
		return false
	}
	start, _, ok := s.image.Extent(above.at - 1)
	goesThere := func(call cpu.Call) bool { return call.Kind == cpu.Direct && call.Target.Address == start }
	return ok && slices.ContainsFunc(s.image.CallsBefore(returnAddress), goesThere)
}

// isExcused reports whether a frame that follows no call may be genuine all the same.
func isExcused(s *site, found evidence, unexplained int) bool {
	vouched := found.calls >= 2 || found.proofs > 0
	start, _, known := s.image.Extent(s.at)
	switch {
	case known && start == s.at && (vouched || s.role == unsure || s.next == nil && s.previous != nil):
		return true // a thread or coroutine that was made to return to a function's start
	case s.next == nil && s.previous != nil && found.calls >= 3:
		return true // a walk that ran into damage; the frame stays unnamed
	case s.image.Arch == nil && unexplained == 1:
		return true // our knowledge of these CPUs' calls is not complete
	case !isCode(s.image, s.at):
		return false
	case s.role == unsure && mayBeFault(s):
		return true
	}
	return mayBeFault(s) && startsInstruction(s) && (vouched || found.calls > 0 && isRepeated(s))
}

// startsInstruction is false only where an address is shown to be in the middle of one.
func startsInstruction(s *site) bool {
	const maxFunctionSize = 1 << 20
	image, target := s.image, s.at
	if !isUnaligned(image) {
		return true
	}
	if s.role == stepped {
		target++
	}
	at, _, ok := image.Extent(target)
	if !ok || target-at > maxFunctionSize {
		return true
	}
	for at < target {
		in, ok := image.Arch.Decode(image.Bytes(at), cpu.Place{Address: at})
		if !ok {
			return true
		}
		at = in.End()
	}
	return at == target
}

// hasName compares the function that a log names with the one that the image has there.
func hasName(s *site) (agrees, known bool) {
	if s.name == "" {
		return false, false
	}
	table := s.image.Symbols()
	word := lastIdentifier(s.name)
	for _, at := range []uint64{s.at - 1, s.at} {
		function, bounded := table.At(at)
		if !bounded && table.Kind == symbol.Map {
			if chain := table.LookupLinkage(at, nil); len(chain) > 0 {
				function.Name = chain[len(chain)-1].Linkage
			}
		}
		if function.Name == "" {
			continue
		}
		known = known || bounded
		if function.Name == s.name || strings.HasPrefix(function.Name, s.name+".") ||
			word != "" && (strings.Contains(function.Name, fmt.Sprint(len(word), word)) || word == lastIdentifier(function.Name)) {
			const slack = 4 // for a Thumb bit, or a step back
			return !s.fromName.known || !bounded || s.at-s.fromName.value-function.Address+slack <= 2*slack, true
		}
	}
	for _, function := range table.Named(s.name) {
		if known = true; s.at-function.Address <= function.Size {
			return true, true
		}
	}
	return false, known && word != ""
}

// lastIdentifier returns the word that a demangled name shares with its linkage name, or "".
func lastIdentifier(name string) string {
	name, _, _ = strings.Cut(strings.ReplaceAll(name, "(anonymous namespace)", ""), "(")
	name, _, _ = strings.Cut(name, "<")
	if _, word := trailing(name, isWord); word != "operator" && !strings.HasPrefix(name, "std::") && !strings.Contains(name, "operator ") {
		return word
	}
	return ""
}
