package locate

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// maxLinks is how many symbolic links one path may pass through, as on Linux.
const maxLinks = 40

// rooted returns where a path of the target machine is on this one. Links are
// followed as the target would follow them, so none leads out of the sysroot.
func (f *Finder) rooted(target string) string {
	root := f.options.Sysroot
	if root == "" {
		return target
	}
	resolved, rest := "/", target
	for links := 0; rest != ""; {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, element)
		link, err := os.Readlink(filepath.Join(root, next))
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return ""
		}
		if rest = link + "/" + rest; path.IsAbs(link) {
			resolved = "/"
		}
	}
	return filepath.Join(root, resolved)
}
