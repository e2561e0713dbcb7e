package locate

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/backtrail/backtrail/internal/download"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// systemDebugDir is where distributions install debug files.
const systemDebugDir = "/usr/lib/debug"

// places lists where to look for a file. Each costs more than the one before, so it is asked only if need be.
type places []func() []string

// open yields each ELF file that exists in the places, and the error for each that cannot be read.
func (f *Finder) open(where places) iter.Seq2[*module.Image, error] {
	return func(yield func(*module.Image, error) bool) {
		for _, place := range where {
			for _, path := range place() {
				image, err := f.Open(path)
				absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && image.Format != module.ELF
				if !absent && !yield(image, err) {
					return
				}
			}
		}
	}
}

func (f *Finder) givenFiles() []string { return f.options.Files }

// DebugFile implements module.Finder.
func (f *Finder) DebugFile(image *module.Image) (found *module.Image, refusal error) {
	switch {
	case image.Format == module.PE:
		return f.findPEDebug(image)
	case image.HasDWARF():
		return image, nil
	}
	link := names.Base(image.Links().Debug)
	for candidate, err := range f.open(places{
		f.givenFiles,
		func() []string { return f.inBuildIDFolders(image, image.ID) },
		func() []string { return f.besideImage(image, link) },
		func() []string { return f.inSymbolDirs(link) },
		func() []string { return f.withBuildID(image.ID) },
		func() []string { return f.fromDebuginfod(download.Debuginfo, image.ID, image.Path) },
	}) {
		switch {
		case err != nil:
			refusal = fmt.Errorf("its debug file cannot be used: %w", err)
		case candidate == image:
		case !isDebugFileOf(image, candidate):
			if filepath.Base(candidate.Path) == link && link != filepath.Base(image.Path) {
				refusal = fmt.Errorf("%s is the debug file of another build, so it was not used; pass the right one with -e FILE", candidate.Path)
			}
		case candidate.HasDWARF():
			return candidate, nil
		case len(candidate.Sections) == 0 && strings.HasSuffix(candidate.Path, ".debug"):
			refusal = fmt.Errorf("its debug file %s is cut short; copy it again", candidate.Path)
		case found == nil && candidate.Has(".symtab"):
			found = candidate
		}
	}
	return found, refusal
}

// isDebugFileOf proves a match by the build ID or, where there is none, by the debuglink's checksum.
func isDebugFileOf(image, candidate *module.Image) bool {
	if len(image.ID) > 0 && len(candidate.ID) > 0 {
		return bytes.Equal(image.ID, candidate.ID)
	}
	links := image.Links()
	return links.Debug != "" && crc32.ChecksumIEEE(candidate.Contents) == links.DebugCRC
}

// inBuildIDFolders returns the paths that a debug file with an ID has in the .build-id trees.
func (f *Finder) inBuildIDFolders(image *module.Image, id []byte) []string {
	if len(id) < 2 {
		return nil
	}
	name := fmt.Sprintf(".build-id/%x/%x.debug", id[:1], id[1:])
	return append(within(f.options.SymbolDirs, name), f.underRoots(image, systemDebugDir+"/"+name)...)
}

// underRoots returns where an absolute path may be: in the sysroot, on this machine, and in
// the tree that the image itself is in, be it a container's root or an unpacked package.
func (f *Finder) underRoots(image *module.Image, path string) []string {
	paths := []string{f.rooted(path), path}
	if root := rootOf(image.Path); root != "" {
		paths = append(paths, filepath.Join(root, path))
	}
	return slices.Compact(paths)
}

// rootOf returns the part of a path that comes before the target's own root, or "".
func rootOf(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = filepath.ToSlash(absolute)
	}
	if parts := strings.SplitN(path, "/", 5); len(parts) == 5 && parts[0] == "" && parts[1] == "proc" {
		return "/proc/" + parts[2] + "/root"
	}
	for _, top := range []string{"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/opt/"} {
		if at := strings.LastIndex(path, top); at >= 0 {
			return path[:at]
		}
	}
	return ""
}

// foldersOf returns the folder that a file is in, and the one that it is really in if it is a link.
func foldersOf(path string) []string {
	folders := []string{filepath.Dir(path)}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		folders = append(folders, filepath.Dir(target))
	} else if target, err := os.Readlink(path); err == nil && filepath.IsAbs(target) {
		// /proc names a file that was deleted, or that is in a container.
		folders = append(folders, filepath.Join(rootOf(path), filepath.Dir(target)))
	}
	return slices.Compact(folders)
}

// besideImage returns the paths that gdb tries for a debuglink.
func (f *Finder) besideImage(image *module.Image, link string) []string {
	if link == "" {
		return nil
	}
	var paths []string
	for _, folder := range foldersOf(image.Path) {
		paths = append(paths, filepath.Join(folder, link), filepath.Join(folder, ".debug", link))
		for _, root := range []string{f.options.Sysroot, rootOf(image.Path), "/"} {
			if onTarget, ok := relativeTo(root, folder); ok {
				paths = append(paths, f.underRoots(image, filepath.Join(systemDebugDir, onTarget, link))...)
			}
		}
	}
	return paths
}

// relativeTo returns a path as seen from a folder that holds it.
func relativeTo(folder, path string) (string, bool) {
	from, errFolder := filepath.Abs(folder)
	to, errPath := filepath.Abs(path)
	relative, err := filepath.Rel(from, to)
	return relative, folder != "" && errors.Join(errFolder, errPath, err) == nil && filepath.IsLocal(relative)
}
