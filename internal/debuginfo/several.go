package debuginfo

import "iter"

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

// directories are searched in turn.
type directories []Directory

func (all directories) Find(path Path) iter.Seq[Declared] {
	return fromEach(all, func(d Directory) iter.Seq[Declared] { return d.Find(path) })
}

func (all directories) Ending(path Path) iter.Seq[Declared] {
	return fromEach(all, func(d Directory) iter.Seq[Declared] { return d.Ending(path) })
}

func (all directories) Words() iter.Seq[string] { return fromEach(all, Directory.Words) }

func fromEach[T any](all directories, ask func(Directory) iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, directory := range all {
			for item := range ask(directory) {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// lazyDirectory is made when it is asked.
type lazyDirectory func() Directory

func (l lazyDirectory) Find(path Path) iter.Seq[Declared]   { return l().Find(path) }
func (l lazyDirectory) Ending(path Path) iter.Seq[Declared] { return l().Ending(path) }
func (l lazyDirectory) Words() iter.Seq[string]             { return l().Words() }
