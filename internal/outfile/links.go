package outfile

import (
	"iter"
	"os"
	"path/filepath"
	"strconv"

	"github.com/backtrail/backtrail/internal/mapped"
)

// maxLinks is Linux's limit on a chain of symbolic links.
const maxLinks = 40

// links yields a path, and then each that its symbolic links lead to. The last may not exist.
func links(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < maxLinks && yield(path); i++ {
			next, err := os.Readlink(path)
			if err != nil {
				return
			}
			if !filepath.IsAbs(next) {
				next = folderOf(path) + next
			}
			path = next
		}
	}
}

func followLinks(path string) (last string) {
	for last = range links(path) {
		continue
	}
	return last
}

// folderOf returns a path's folder, ending in a separator. It is not cleaned: ".." after a link leads elsewhere.
func folderOf(path string) string {
	if folder, _ := filepath.Split(path); folder != "" {
		return folder
	}
	return "." + string(filepath.Separator)
}

// Collide reports whether writing one path would replace what was written to another.
func Collide(a, b string) bool {
	if _, appended := descriptorNamed(a); appended {
		return false
	}
	if info, err := os.Stat(a); err == nil {
		return info.Mode().IsRegular() && mapped.SameFile(a, b)
	}
	a, b = followLinks(a), followLinks(b)
	return filepath.Base(a) == filepath.Base(b) && mapped.SameFile(folderOf(a), folderOf(b))
}

// descriptorNamed returns the descriptor of ours that a path stands for.
func descriptorNamed(path string) (int, bool) {
	for path := range links(path) {
		fd, err := strconv.Atoi(filepath.Base(path))
		if err == nil && (mapped.SameFile(folderOf(path), "/proc/self/fd") || mapped.SameFile(folderOf(path), "/dev/fd")) {
			return fd, true
		}
	}
	return 0, false
}
