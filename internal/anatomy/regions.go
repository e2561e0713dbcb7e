package anatomy

import (
	"slices"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

// Regions returns the memory map from high addresses to low. Each library is one row.
func (p *Process) Regions() []report.Region {
	var rows []report.Region
	for i := range p.snap.Regions {
		region := &p.snap.Regions[i]
		row := report.Region{Start: report.Address(region.Start), End: report.Address(region.End), Permissions: permissions(region), Path: region.Path}
		switch m := p.snap.ModuleAt(region.Start); {
		case m != nil && !m.Main:
			row.Kind, row.Path, row.Permissions = report.RegionLibrary, m.Path, ""
		case m != nil && region.Unlisted:
			row.Kind, row.Path = kindInModule(m, region.Start), m.Path
		case m != nil && region.Readable:
			row.Kind, row.Path = kindByPermissions(region), m.Path
		default:
			row.Kind = p.kindOf(region)
		}
		if owner := p.threadOn(region); row.Kind == report.RegionStack && owner != nil {
			row.Thread = owner.ID
		}
		if last := len(rows) - 1; last >= 0 && row.Kind == report.RegionLibrary && rows[last].Path == row.Path {
			rows[last].End = row.End
		} else {
			rows = append(rows, row)
		}
	}
	slices.Reverse(rows)
	return rows
}

func permissions(region *snapshot.Region) string {
	if region.Unlisted {
		return ""
	}
	text := []byte("---")
	for i, allowed := range []bool{region.Readable, region.Writable, region.Executable} {
		if allowed {
			text[i] = "rwx"[i]
		}
	}
	return string(text)
}

func kindByPermissions(region *snapshot.Region) string {
	switch {
	case region.Executable:
		return report.RegionCode
	case region.Writable:
		return report.RegionStaticData
	}
	return report.RegionConstants
}

// KindAt returns what an address is in, as a constant such as report.RegionHeap, or nothing if it is not mapped.
func (p *Process) KindAt(address uint64) string {
	m, region := p.snap.ModuleAt(address), p.snap.RegionAt(address)
	if m != nil {
		if kind := kindInModule(m, address); kind != "" {
			return kind
		}
	}
	switch {
	case region == nil:
		return ""
	case m != nil && region.Readable || region.Executable && region.Path == "" && !region.Writable:
		return kindByPermissions(region)
	}
	return p.kindOf(region)
}

// kindOf classifies a region that is no part of a module.
func (p *Process) kindOf(region *snapshot.Region) string {
	switch path := region.Path; {
	case !region.Readable && !region.Executable && !region.Unlisted:
		return report.RegionNoAccess
	case path == "[stack]" || p.threadOn(region) != nil || p.Values.Environment.OnFirstStack(region.Start):
		return report.RegionStack
	case path == "[heap]" || path == "" && p.followsProgram(region):
		return report.RegionHeap
	case path == "":
		return report.RegionAnonymous
	case path[0] == '[':
		return report.RegionKernel
	}
	return report.RegionFile
}

// followsProgram recognises the heap that brk grows, in a core, which does not name it.
func (p *Process) followsProgram(region *snapshot.Region) bool {
	// The kernel leaves a random gap of up to 1 GB after the program.
	const widestGap = 1 << 30
	for _, m := range p.snap.Modules {
		if !m.Main || !p.snap.System.HasUnixLayout() || !region.Writable || region.Start < m.End || region.Start-m.End > widestGap {
			continue
		}
		return !slices.ContainsFunc(p.snap.Regions, func(other snapshot.Region) bool {
			return other.Start >= m.End && other.Start < region.Start
		})
	}
	return false
}

// threadOn returns the thread whose stack pointer is in a region, or nil.
func (p *Process) threadOn(region *snapshot.Region) *snapshot.Thread {
	return p.stackOwners()[region]
}

func (p *Process) findStackOwners() map[*snapshot.Region]*snapshot.Thread {
	owners := map[*snapshot.Region]*snapshot.Thread{}
	for _, thread := range slices.Backward(p.snap.Threads) {
		if region := p.snap.RegionAt(thread.Registers.Value(p.snap.Arch.SP)); region != nil && region.Writable {
			owners[region] = thread
		}
	}
	return owners
}

// kindInModule tells a module's code, constants and data apart. Sections are
// finer than segments, in which ARM's linkers keep constants with the code.
func kindInModule(m *module.Module, address uint64) string {
	image, offset := m.Image(), address-m.Bias
	segment := image.Segment(offset)
	switch {
	case segment == nil:
		return ""
	case segment.Writable:
		return report.RegionStaticData
	case !segment.Executable:
		return report.RegionConstants
	}
	for _, s := range image.Sections {
		if s.Holds(offset) && s.Loaded && !s.Code {
			return report.RegionConstants
		}
	}
	return report.RegionCode
}
