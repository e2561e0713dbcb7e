package explain

import (
	"slices"

	"github.com/backtrail/backtrail/internal/snapshot"
)

// Area is what a region of memory is for.
type Area string

// The areas.
const (
	Code       Area = "code"
	Constants  Area = "constants"
	StaticData Area = "static data"
	Heap       Area = "heap"
	Stack      Area = "stack"
	Library    Area = "library"
	File       Area = "file"
	Anonymous  Area = "anonymous"
	NoAccess   Area = "no access"
	Kernel     Area = "kernel"
)

// Region is a row of the memory map.
type Region struct {
	Start, End uint64
	Kind       Area
	// Permissions are written as in "rw-", or are empty if they vary or are unknown.
	Permissions string
	Path        string
	// Thread is the one whose stack it is, or zero.
	Thread int
}

// Regions returns the memory map from high addresses to low. Each library is one row.
func (in *Inspector) Regions() []Region {
	var rows []Region
	for i := range in.snap.Regions {
		region := &in.snap.Regions[i]
		row := Region{Start: region.Start, End: region.End, Permissions: permissions(region), Path: region.Path}
		switch m := in.snap.ModuleAt(region.Start); {
		case m != nil && !m.Main:
			row.Kind, row.Path, row.Permissions = Library, m.Path, ""
		case m != nil && region.Unlisted:
			row.Kind, row.Path = kindInModule(m, region.Start), m.Path
		case m != nil && region.Readable:
			row.Kind, row.Path = kindByPermissions(region), m.Path
		default:
			row.Kind = in.kindOf(region)
		}
		if owner := in.threadOn(region); row.Kind == Stack && owner != nil {
			row.Thread = owner.ID
		}
		if last := len(rows) - 1; last >= 0 && row.Kind == Library && rows[last].Path == row.Path {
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

func kindByPermissions(region *snapshot.Region) Area {
	switch {
	case region.Executable:
		return Code
	case region.Writable:
		return StaticData
	}
	return Constants
}

// kindAt returns what an address is in, or nothing if it is not mapped.
func (in *Inspector) kindAt(address uint64) Area {
	m, region := in.snap.ModuleAt(address), in.snap.RegionAt(address)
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
	return in.kindOf(region)
}

// kindOf classifies a region that is no part of a module.
func (in *Inspector) kindOf(region *snapshot.Region) Area {
	switch path := region.Path; {
	case !region.Readable && !region.Executable && !region.Unlisted:
		return NoAccess
	case path == "[stack]" || in.threadOn(region) != nil || in.process.Environment.OnFirstStack(region.Start):
		return Stack
	case path == "[heap]" || path == "" && in.followsProgram(region):
		return Heap
	case path == "":
		return Anonymous
	case path[0] == '[':
		return Kernel
	}
	return File
}

// followsProgram recognises the heap that brk grows, in a core, which does not name it.
func (in *Inspector) followsProgram(region *snapshot.Region) bool {
	// The kernel leaves a random gap of up to 1 GB after the program.
	const widestGap = 1 << 30
	for _, m := range in.snap.Modules {
		if !m.Main || !in.snap.System.HasUnixLayout() || !region.Writable || region.Start < m.End || region.Start-m.End > widestGap {
			continue
		}
		return !slices.ContainsFunc(in.snap.Regions, func(other snapshot.Region) bool {
			return other.Start >= m.End && other.Start < region.Start
		})
	}
	return false
}

// threadOn returns the thread whose stack pointer is in a region, or nil.
func (in *Inspector) threadOn(region *snapshot.Region) *snapshot.Thread {
	return in.stackOwners()[region]
}

func (in *Inspector) findStackOwners() map[*snapshot.Region]*snapshot.Thread {
	owners := map[*snapshot.Region]*snapshot.Thread{}
	for _, thread := range slices.Backward(in.snap.Threads) {
		if region := in.snap.RegionAt(thread.Registers.Value(in.snap.Arch.SP)); region != nil && region.Writable {
			owners[region] = thread
		}
	}
	return owners
}
