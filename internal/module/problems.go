package module

import (
	"fmt"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// problems gathers what is wrong with one image's debug information.
type problems struct {
	owner string
	more  []func() []error

	mu       sync.Mutex
	found    []error
	contents []*elf.Contents
}

func (p *problems) add(problem error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if problem != nil {
		p.found = append(p.found, problem)
	}
}

// sections returns a file's debug sections, and watches them for errors.
func (p *problems) sections(file *elf.File) dwarf.Sections {
	return func(name string) dwarf.Section {
		section := file.Section(name)
		if section == nil {
			return nil
		}
		if file.NeedsLinking(name) {
			data, err := file.Linked(name, cpus.DebugRelocations(file.Machine))
			p.add(err)
			return dwarf.Bytes(data)
		}
		if !section.IsCompressed() {
			data, err := section.Data()
			p.add(err)
			return dwarf.Bytes(data)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.contents = append(p.contents, section.Contents())
		return section.Contents()
	}
}

func (p *problems) list() []error {
	p.mu.Lock()
	found, contents := slices.Clone(p.found), slices.Clone(p.contents)
	p.mu.Unlock()
	for _, c := range contents {
		if err := c.Err(); err != nil {
			found = append(found, err)
		}
	}
	for _, ask := range p.more {
		found = append(found, ask()...)
	}
	for i, problem := range found {
		found[i] = fmt.Errorf("%s: %w", p.owner, problem)
	}
	return slices.CompactFunc(found, func(a, b error) bool { return a.Error() == b.Error() })
}
