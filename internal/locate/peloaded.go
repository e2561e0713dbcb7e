package locate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/system"
)

// LoadedPE is what a dump or a live process knows of a Windows module. What is not known is zero.
type LoadedPE struct {
	// Path is the name that the process knew it by.
	Path                      string
	Base                      uint64
	Size, Timestamp, Checksum uint32
	// CodeView is the raw record that names its PDB.
	CodeView []byte
	Version  string
	Main     bool
	// Certain and Near are as in Want.
	Certain, Near []string
	// Memory, if set, returns some of the process's bytes from an address on, or none.
	Memory func(address uint64) []byte
}

// wantedPE is a LoadedPE, completed from the headers in memory.
type wantedPE struct {
	LoadedPE
	pdb pe.CodeView
}

// WindowsModule returns a module that finds its files on first use.
func (f *Finder) WindowsModule(loaded LoadedPE) *module.Module {
	want := &wantedPE{loaded, pe.ParseCodeView(loaded.CodeView)}
	if want.pdb == (pe.CodeView{}) || want.Size == 0 {
		if header, record, err := pe.Loaded(want.read).Headers(); err == nil {
			want.Size, want.Timestamp, want.pdb = cmp.Or(want.Size, header.Size), header.Timestamp, record
		}
	}
	return &module.Module{
		Path: want.Path, ID: want.pdb.ID.Bytes(), Base: want.Base, End: want.Base + uint64(want.Size), Bias: want.Base, Main: want.Main,
		Version: want.Version, Load: func() (*module.Image, error) { return f.findPE(want) },
	}
}

// read implements pe.Loaded.
func (w *wantedPE) read(address, size uint32) []byte {
	var data []byte
	for w.Memory != nil && uint64(len(data)) < uint64(size) {
		more := w.Memory(w.Base + uint64(address) + uint64(len(data)))
		if len(more) == 0 {
			break
		}
		if more = more[:min(uint64(len(more)), uint64(size)-uint64(len(data)))]; data == nil {
			data = slices.Clip(more)
		} else {
			data = append(data, more...)
		}
	}
	return data
}

// findPE returns the module's file; failing that, its image in memory; failing that, its PDB or .sym file alone.
func (f *Finder) findPE(want *wantedPE) (*module.Image, error) {
	name := names.Base(want.Path)
	image, refusal := f.firstMatch(want.check, places{
		func() []string { return f.givenPE(want) },
		func() []string { return f.inSymbolDirs(name) },
		func() []string { return want.Certain },
		func() []string { return f.onWindowsTarget(want.Path) },
		func() []string { return inFolders(want.Near, name) },
		func() []string { return f.downloadPE(want) },
	})
	if image != nil {
		return image, nil
	}
	findDebug := func(*module.Image) (*module.Image, error) { return f.findPDB(want.pdb, want.Path, want.Near) }
	if file, err := pe.Loaded(want.read).Parse(); err == nil {
		// Its code has been relocated to where it is.
		file.Base = want.Base
		if image = module.FromPE(want.Path, file, findDebug); !image.DebugOnly {
			f.offerMap(image)
			return image, refusal
		}
	}
	if want.pdb == (pe.CodeView{}) {
		findDebug = func(*module.Image) (*module.Image, error) { return f.findUnprovenPDB(want, refusal != nil) }
	}
	image, err := findDebug(nil)
	switch {
	case image != nil:
		return image, nil
	case want.Main && want.Size != 0 && f.mapFitsPE(want.Timestamp, want.Size):
		return f.Map(), refusal
	case refusal != nil:
		return nil, refusal
	case err != nil && !errors.Is(err, ErrNotFound):
		return nil, err
	}
	return nil, fmt.Errorf("%s %w; name it or its PDB with -e FILE or --symbols DIR, or set _NT_SYMBOL_PATH", name, ErrNotFound)
}

// check says why an image is not the module's own file.
func (w *wantedPE) check(image *module.Image) error {
	if image.Format != module.PE || image.DebugOnly {
		return errUnrelated
	}
	if err := w.differenceFrom(image); err != nil {
		return fmt.Errorf("%s is not the build that ran (%w), so it was not used; pass the right build with -e FILE", image.Path, err)
	}
	return nil
}

func (w *wantedPE) differenceFrom(file *module.Image) error {
	own := file.Links().PDB.ID
	switch {
	case w.pdb.ID != pe.DebugID{} && own != pe.DebugID{}:
		// Signing or stripping a file changes the rest of its header.
		if own != w.pdb.ID {
			return fmt.Errorf("its GUID and age are %v, and %v ran", own, w.pdb.ID)
		}
	case file.TimeStamp != w.Timestamp && (w.Timestamp != 0 || w.Size != 0):
		return fmt.Errorf("its time stamp is %#x, and %#x ran", file.TimeStamp, w.Timestamp)
	case file.End != uint64(w.Size) && w.Size != 0:
		return fmt.Errorf("its size is %#x, and %#x ran", file.End, w.Size)
	case file.Checksum != w.Checksum && file.Checksum != 0 && w.Checksum != 0:
		return fmt.Errorf("its checksum is %#x, and %#x ran", file.Checksum, w.Checksum)
	}
	return nil
}

// givenPE returns the files that the user named which have the module's name, or are proved to be it.
func (f *Finder) givenPE(want *wantedPE) (paths []string) {
	identified := want.Timestamp != 0 || want.pdb != pe.CodeView{}
	for _, image := range f.Given() {
		if image.Format != module.PE {
			continue
		}
		sameName := strings.EqualFold(names.Base(image.Path), names.Base(want.Path))
		// Files that were linked in one second may have the same time stamp and size.
		mayBeRenamed := want.Main && strings.EqualFold(path.Ext(image.Path), ".exe")
		sameID := want.pdb != pe.CodeView{} && bytes.Equal(image.ID, want.pdb.ID.Bytes())
		if sameName || sameID || mayBeRenamed && identified {
			paths = append(paths, image.Path)
		}
	}
	return paths
}

func (f *Finder) downloadPE(want *wantedPE) []string {
	if want.Size == 0 {
		return nil
	}
	return f.fromSymbolPath(names.Base(want.Path), fmt.Sprintf("%08X%x", want.Timestamp, want.Size), module.PE, want.differenceFrom)
}

// findUnprovenPDB serves a module whose file is missing, and whose GUID was not
// recorded. Nothing can then prove a PDB, so only one that the user named is taken.
func (f *Finder) findUnprovenPDB(want *wantedPE, rebuilt bool) (*module.Image, error) {
	name := stem(names.Base(want.Path))
	for _, image := range f.Given() {
		if image.System == system.Windows && image.Format != module.PE && strings.EqualFold(stem(names.Base(image.Path)), name) && !rebuilt && want.mayBe(image) {
			if want.Size != 0 {
				f.Warn(fmt.Errorf("no GUID was recorded for %s, so %s is used on your word; pass the program too, to prove it", names.Base(want.Path), image.Path))
			}
			return image, nil
		}
	}
	found := slices.Concat(f.inSymbolDirs(name+".pdb"), f.inSymbolDirs(name+".sym"), inFolders(want.Near, name+".pdb"))
	for _, path := range found {
		// A .sym file has the time stamp, and a log that gives only a name has nothing to check.
		image, err := f.Open(path)
		if err == nil && image.System == system.Windows && want.mayBe(image) && (image.TimeStamp != 0 || want.Size == 0 && want.Timestamp == 0 && len(found) == 1) {
			return image, nil
		}
	}
	if len(found) > 0 {
		return nil, fmt.Errorf("%s was not used: no GUID was recorded for %s, and only that file can give one; pass it with -e FILE", found[0], names.Base(want.Path))
	}
	return nil, ErrNotFound
}

// mayBe reports whether what a PDB or a .sym file knows of its image agrees with the module.
func (w *wantedPE) mayBe(debug *module.Image) bool {
	sameTime := debug.TimeStamp == 0 || w.Timestamp == 0 || debug.TimeStamp == w.Timestamp
	return sameTime && (w.Size == 0 || debug.End == uint64(w.Size))
}

func isWindowsName(name string) bool {
	return slices.Contains([]string{".exe", ".dll", ".sys", ".ocx", ".pyd"}, strings.ToLower(path.Ext(name)))
}

// findByWindowsName is Find for a module that a log names.
func (f *Finder) findByWindowsName(want Want) (*module.Image, error) {
	wanted := &wantedPE{LoadedPE: LoadedPE{Path: want.Path, Main: want.Main, Certain: want.Certain, Near: want.Near}}
	if id, ok := pe.ParseDebugID(want.ID); ok {
		wanted.pdb = pe.CodeView{ID: id, Path: stem(names.Base(want.Path)) + ".pdb"}
	}
	image, err := f.findPE(wanted)
	if image == nil {
		return nil, err
	}
	if err := want.check(image); err != nil {
		return nil, err
	}
	return image, nil
}

// stem returns a file's name without its extensions.
func stem(name string) string {
	for strings.EqualFold(path.Ext(name), ".sym") {
		name = name[:len(name)-len(".sym")]
		if !isWindowsName(name) && !strings.EqualFold(path.Ext(name), ".pdb") {
			return name
		}
	}
	return strings.TrimSuffix(name, path.Ext(name))
}
