package debuginfo

// Several are sources for one image, in order of preference: a PDB, say, and the DWARF of the libraries that were linked in.
type Several []Source

// Scope implements Source.
func (all Several) Scope(address uint64, detail Detail) *Scope {
	for _, source := range all {
		if scope := source.Scope(address, detail); scope != nil {
			return scope
		}
	}
	return nil
}

// Surroundings implements Source.
func (all Several) Surroundings(address uint64, depth int) Surroundings {
	for _, source := range all {
		if source.Scope(address, Arguments) != nil {
			return source.Surroundings(address, depth)
		}
	}
	return Surroundings{}
}

// Directory implements Source. It returns nil if there are no sources.
func (all Several) Directory() Directory {
	var each directories
	for _, source := range all {
		each = append(each, source.Directory())
	}
	if each == nil {
		return nil
	}
	return each
}
