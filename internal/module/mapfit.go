package module

import (
	stdelf "debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/linkmap"
)

// DifferenceFromLayout says why the image of a MAP file is not that of the module that a log describes.
func (m *Image) DifferenceFromLayout(layout *linkmap.Layout) error {
	return m.own.(mapFile).DifferenceFrom(layout)
}

// DifferenceFromHeaders compares the image of a MAP file with the places that
// program headers give. Most follow the code, so they move when it changes.
func (m *Image) DifferenceFromHeaders(header *elf.File) error {
	file := m.own.(mapFile)
	places := map[string]stdelf.ProgType{".eh_frame_hdr": stdelf.PT_GNU_EH_FRAME, ".ARM.exidx": stdelf.PT_ARM_EXIDX}
	for _, listed := range file.Sections {
		if kind, ok := places[listed.Name]; ok && header.Segment(kind) != nil && header.Segment(kind).Address != listed.Address {
			return fmt.Errorf("its %s is at %#x, not %#x", listed.Name, listed.Address, header.Segment(kind).Address)
		}
	}
	startsAtEntry, hasStart := false, false
	for _, s := range file.Stretches {
		startsAtEntry, hasStart = startsAtEntry || s.Address == header.Entry&^1 || s.Address == header.Entry, hasStart || s.Name == "_start"
	}
	if hasStart && !startsAtEntry {
		return fmt.Errorf("it has no function at the entry point, %#x", header.Entry)
	}
	// Where code has a segment to itself, that ends where the last section of code does.
	for _, s := range header.Segments {
		end := s.Address + s.MemorySize
		isEnd := func(listed linkmap.Section) bool { return listed.Address+listed.Size == end }
		if s.Type == stdelf.PT_LOAD && s.Flags == stdelf.PF_R|stdelf.PF_X && s.Offset > 0 && hasStart && !slices.ContainsFunc(file.Sections, isEnd) {
			return fmt.Errorf("none of its sections ends at %#x, as the code does", end)
		}
	}
	return nil
}

// differenceFromMap says what shows that a MAP file is of another program or build.
func differenceFromMap(image, linkMap *Image) error {
	file := linkMap.own.(mapFile).File
	switch {
	case image.System != linkMap.System:
		return errors.New("it is for another system")
	case image.TimeStamp != 0 && file.TimeStamp != 0 && image.TimeStamp != file.TimeStamp:
		return fmt.Errorf("its time stamp is %08x, not %08x", file.TimeStamp, image.TimeStamp)
	}
	for _, listed := range file.Sections {
		// Tools such as patchelf move the other sections after linking.
		telling := !listed.Data || slices.Contains([]string{".rodata", ".eh_frame", ".bss"}, listed.Name)
		if s := image.SectionNamed(listed.Name); telling && s != nil && (s.Address != listed.Address || s.Size != listed.Size) {
			return fmt.Errorf("its %s has %#x bytes at %#x, not %#x at %#x", listed.Name, listed.Size, listed.Address, s.Size, s.Address)
		}
	}
	if image.Format == ELF && len(image.Sections) == 0 {
		if err := linkMap.DifferenceFromHeaders(elfOf(image)); err != nil {
			return err
		}
	}
	return differenceInFunctions(image, file)
}

// differenceInFunctions compares where a sample of the functions start with what the image shows.
func differenceInFunctions(image *Image, file *linkmap.File) error {
	const sampleSize = 2000
	var checked, inCode, astray int
	var example linkmap.Stretch
	for i := 0; i < len(file.Stretches); i += len(file.Stretches)/sampleSize + 1 {
		s := file.Stretches[i]
		if s.Data || s.Name == "" || image.InPLT(s.Address) {
			continue
		}
		if checked++; image.Segment(s.Address) != nil && image.Segment(s.Address+s.Size-1) != nil {
			inCode++
		}
		// Assembly code has labels inside functions, so a few may be astray.
		if start, _, ok := image.tableExtent(s.Address); ok && start != s.Address {
			astray, example = astray+1, s
		}
	}
	switch {
	case inCode*10 < checked*9:
		return errors.New("its code is at other addresses")
	case astray*10 > checked:
		return fmt.Errorf("it has %s at %#x, in the middle of a function", example.Name, example.Address)
	}
	return nil
}
