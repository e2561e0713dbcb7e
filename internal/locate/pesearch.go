package locate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/system"
)

// errUnrelated passes over a file that nobody could have taken for the wanted one.
var errUnrelated = errors.New("it is another file")

// firstMatch returns the first image in the places that passes a check, or else the first refusal, if any.
func (f *Finder) firstMatch(check func(*module.Image) error, where places) (*module.Image, error) {
	var refusal error
	for _, place := range where {
		for _, path := range place() {
			image, err := f.Open(path)
			if err == nil {
				err = check(image)
			}
			if err == nil {
				return image, nil
			}
			if !errors.Is(err, errUnrelated) && !errors.Is(err, fs.ErrNotExist) {
				refusal = cmp.Or(refusal, err)
			}
		}
	}
	return nil, refusal
}

// findPEDebug returns the file that holds a PE file's debug information, or nil if it needs or has none.
func (f *Finder) findPEDebug(file *module.Image) (*module.Image, error) {
	links := file.Links()
	record, folder := links.PDB, filepath.Dir(file.Path)
	if links.Debug != "" && !file.HasDWARF() {
		return f.findLinkedPE(names.Base(links.Debug), links.DebugCRC, folder)
	}
	if record.Path == "" && (file.HasDWARF() || record.ID == pe.DebugID{}) {
		return nil, nil
	}
	var built []string
	if filepath.IsAbs(record.Path) && !mapped.IsRemote(record.Path) {
		built = []string{filepath.Dir(record.Path)}
	}
	image, err := f.findPDB(record, file.Path, append([]string{folder}, built...))
	if errors.Is(err, ErrNotFound) && (record.Path == "" || file.HasDWARF()) {
		return nil, nil
	}
	return image, err
}

func (f *Finder) findLinkedPE(name string, checksum uint32, folder string) (*module.Image, error) {
	return f.firstMatch(func(image *module.Image) error {
		switch {
		case image.Format == module.PE && crc32.ChecksumIEEE(image.Contents) == checksum:
			return nil
		case strings.EqualFold(filepath.Base(image.Path), name) && image.DebugOnly:
			return fmt.Errorf("%s is the debug file of another build, so it was not used; pass the right one with -e FILE", image.Path)
		}
		return errUnrelated
	}, places{
		f.givenFiles,
		func() []string { return inFolders([]string{folder, filepath.Join(folder, ".debug")}, name) },
		func() []string { return f.inSymbolDirs(name) },
	})
}

// findPDB returns the PDB, or else the .sym file, with a record's GUID and age. owner is the module's path.
func (f *Finder) findPDB(record pe.CodeView, owner string, folders []string) (*module.Image, error) {
	if record.ID == (pe.DebugID{}) {
		return nil, nil
	}
	name := cmp.Or(names.Base(record.Path), stem(names.Base(owner))+".pdb")
	everywhere := func(files ...string) func() []string {
		return func() (paths []string) {
			for _, name := range files {
				paths = slices.Concat(paths, inFolders(folders, name), preferring(record.ID.String(), f.inSymbolDirs(name)))
			}
			return paths
		}
	}
	image, refusal := f.firstMatch(func(image *module.Image) error {
		switch {
		case image.Format == module.PE:
		case bytes.Equal(image.ID, record.ID.Bytes()):
			return nil
		case image.System == system.Windows && strings.EqualFold(stem(filepath.Base(image.Path)), stem(name)):
			own, _ := pe.ParseDebugID(image.ID)
			return fmt.Errorf("%s is of another build (its GUID and age are %v, not %v), so it was not used; pass the right one with -e FILE", image.Path, own, record.ID)
		}
		return errUnrelated
	}, places{
		f.givenFiles,
		everywhere(name, stem(names.Base(owner))+".pdb"),
		func() []string { return f.onWindowsTarget(record.Path) },
		everywhere(stem(name)+".sym", name+".sym", names.Base(owner)+".sym"),
		func() []string { return f.downloadPDB(name, record.ID) },
	})
	if image == nil && refusal == nil {
		return nil, fmt.Errorf("%s %w; name it with -e FILE or --symbols DIR, or set _NT_SYMBOL_PATH", name, ErrNotFound)
	}
	return image, refusal
}

func (f *Finder) downloadPDB(name string, id pe.DebugID) []string {
	return f.fromSymbolPath(name, id.String(), module.PDB, func(file *module.Image) error {
		if !bytes.Equal(file.ID, id.Bytes()) {
			return fmt.Errorf("its GUID and age are not %v", id)
		}
		return nil
	})
}

// preferring puts first the paths that are in a symbol store's folder for a key.
func preferring(key string, paths []string) []string {
	var keyed, others []string
	for _, path := range paths {
		if strings.EqualFold(filepath.Base(filepath.Dir(path)), key) {
			keyed = append(keyed, path)
		} else {
			others = append(others, path)
		}
	}
	return append(keyed, others...)
}

// inFolders returns the files of a name, in any letter case, in some folders.
func inFolders(folders []string, name string) (paths []string) {
	for _, folder := range folders {
		// A folder that cannot be read holds nothing for us.
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return paths
}

// onWindowsTarget returns where a path of the target machine is on this one: below
// --sysroot, which stands for its drive, or on a Windows host where it says.
func (f *Finder) onWindowsTarget(path string) []string {
	elements := strings.FieldsFunc(path, func(r rune) bool { return r == '\\' || r == '/' })
	if len(elements) < 2 || len(elements[0]) != 2 || elements[0][1] != ':' || mapped.IsRemote(path) {
		return nil
	}
	if f.options.Sysroot == "" {
		if runtime.GOOS == "windows" {
			return []string{path}
		}
		return nil
	}
	// A 32-bit process sees SysWOW64 as System32.
	var paths []string
	for _, systemFolder := range []string{"system32", "syswow64"} {
		found := []string{f.options.Sysroot}
		for _, element := range elements[1:] {
			if strings.EqualFold(element, "system32") {
				element = systemFolder
			}
			found = inFolders(found, element)
		}
		paths = append(paths, found...)
	}
	return slices.Compact(paths)
}
