package logs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
)

// errNoBase means that a binary may be the right one, but nothing says where it was loaded.
var errNoBase = errors.New("the log does not say where it was loaded, and its addresses do not single out a place")

// place puts the sites of one module in an image, and says why if it is not their binary.
func place(sites []*site, image *module.Image) (evidence, error) {
	var loose []*site
	var biases []uint64
	for _, s := range sites {
		at, ok, err := placeSite(s, image)
		if err != nil {
			return evidence{}, err
		}
		if !ok {
			loose = append(loose, s)
			continue
		}
		if s.image, s.at = image, at; s.address.known && !slices.Contains(biases, s.address.value-at) {
			biases = append(biases, s.address.value-at)
		}
	}
	if len(loose) == len(sites) {
		found, err := search(sites, image, namedModuleOdds)
		if err != nil {
			return found, err
		}
	}
	for _, s := range loose {
		for _, bias := range biases {
			if at := s.address.value - bias; s.address.known && image.Segment(at) != nil {
				s.image, s.at = image, at
			}
		}
	}
	return weigh(sites, image)
}

func unplace(sites []*site) {
	for _, s := range sites {
		s.image = nil
	}
}

// placeSite returns a site's address in an image, if its own line says enough.
func placeSite(s *site, image *module.Image) (at uint64, ok bool, err error) {
	address := s.address.value
	switch {
	case s.mapping != nil:
		at, err = locateInMapping(s, image)
	case s.maybeRelative && address < image.End-image.Start && (image.Movable || address < image.Start):
		at = image.Start + address
	case s.address.known && !image.Movable:
		at = address
		if s.offset.known && s.offset.value != at && s.offset.value != at-image.Start {
			err = errors.New("it can only be loaded at a fixed address, and the log has it elsewhere")
		}
	case s.offset.known:
		// Some handlers count from the header even where that is not at zero.
		if at = s.offset.value; at < image.Start {
			at += image.Start
		}
	case s.fromName.known:
		return locateByName(s, image)
	default:
		return 0, false, nil
	}
	return at, err == nil, err
}

// locateInMapping finds the segment that a mapping shows.
func locateInMapping(s *site, image *module.Image) (uint64, error) {
	m, into := s.mapping, s.address.value-s.mapping.start
	for _, segment := range image.Segments {
		for _, page := range []uint64{4 << 10, 16 << 10, 64 << 10} {
			first, end := segment.Address&^(page-1), (segment.Address+segment.Size+page-1)&^(page-1)
			sameOffset := !m.fileOffset.known || len(segment.Data) == 0 || m.fileOffset.value == segment.FileOffset&^(page-1)
			if segment.Executable && end-first == m.size && sameOffset && (image.Movable || first == m.start) {
				return first + into, nil
			}
		}
		// A mapping can be split, so its size counts for less than the bytes at the fault.
		if inFile := m.fileOffset.value + into - segment.FileOffset; s.code != nil && m.fileOffset.known && inFile < uint64(len(segment.Data)) {
			return segment.Address + inFile, nil
		}
	}
	// A MAP file does not show that the headers share a segment with the code.
	if at := image.Start + into; image.Format == module.MAP && m.fileOffset.value == 0 && (image.Movable || m.start == image.Start) && isCode(image, at) {
		if code := image.Segment(at); code.Address+code.Size-image.Start <= m.size {
			return at, nil
		}
	}
	return 0, fmt.Errorf("line %d has it with 0x%x bytes of code, which is not its size", s.line, m.size)
}

// locateByName finds the function that a site counts from.
func locateByName(s *site, image *module.Image) (at uint64, ok bool, err error) {
	table, delta := image.Symbols(), s.fromName.value
	named := table.Named(s.name)
	for _, function := range named {
		at = function.Address + delta
		// The loader counts from a Thumb function's odd address.
		if function.Mode == cpu.Compact && at%2 != 0 {
			at++
		}
		if s.address.known && (s.address.value-at)%module.PageSize == 0 {
			return at, true, nil
		}
		if !s.address.known && len(named) == 1 {
			return at, true, nil
		}
		if s.address.known && image.Arch.HasModes() && (s.address.value-at-1)%module.PageSize == 0 {
			return at + 1, true, nil
		}
	}
	if len(named) > 0 && s.address.known {
		return 0, false, fmt.Errorf("%s is not where line %d has it", s.name, s.line)
	}
	// The program may have demangled the name.
	for bias := range image.Biases(s.address.value) {
		at = s.address.value - bias
		if function, found := table.At(at - delta); found && s.address.known && at-delta-function.Address <= 1 && symbol.Demangle(function.Name) == s.name {
			return at, true, nil
		}
	}
	return 0, false, nil
}
