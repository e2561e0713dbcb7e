package locate

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/backtrail/backtrail/internal/download"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// fromDebuginfod returns the path, if there is one, of a file from the servers
// in DEBUGINFOD_URLS. owner is the path of the image that needs it.
func (f *Finder) fromDebuginfod(kind download.Kind, id []byte, owner string) []string {
	return f.downloaded(f.downloads.Debuginfod(f.ctx, kind, id, names.Base(owner), onImage(module.ELF, func(file *module.Image) error {
		switch {
		case !bytes.Equal(file.ID, id):
			return fmt.Errorf("its build ID is not %x", id)
		case kind == download.Debuginfo && len(file.Sections) == 0:
			return errors.New("it is cut short")
		}
		return nil
	})))
}

// fromSymbolPath returns the path, if there is one, of a file from the folders
// and servers in _NT_SYMBOL_PATH. key is its folder's name in a symbol store.
func (f *Finder) fromSymbolPath(name, key string, format module.Format, check func(*module.Image) error) []string {
	return f.downloaded(f.downloads.SymbolStore(f.ctx, name, key, onImage(format, check)))
}

// downloadImage returns the path, if there is one, of a wanted ELF image from
// debuginfod or, failing that, of its debug file.
func (f *Finder) downloadImage(want Want) []string {
	if extension := strings.ToLower(path.Ext(want.Path)); extension == ".exe" || extension == ".dll" {
		return nil
	}
	if found := f.fromDebuginfod(download.Executable, want.ID, want.Path); found != nil {
		return found
	}
	return f.fromDebuginfod(download.Debuginfo, want.ID, want.Path)
}

// downloaded reports a failure, which only costs names, and goes on.
func (f *Finder) downloaded(path string, err error) []string {
	if err == nil {
		return []string{path}
	}
	if !errors.Is(err, download.ErrNotFound) {
		f.Warn(err)
	}
	return nil
}

// Warn tells the user of a problem that does not stop the work, once.
func (f *Finder) Warn(problem error) {
	if _, told := f.warned.LoadOrStore(problem.Error(), true); !told && f.options.Warn != nil {
		f.options.Warn(problem.Error())
	}
}

// onImage checks a download as an image of a format.
func onImage(format module.Format, check func(*module.Image) error) download.Check {
	return func(path string) error {
		file, err := mapped.Open(path)
		if err != nil {
			return err
		}
		// The name is a temporary one, which would mean nothing in a message.
		file.Path = "the download"
		image, err := module.Load(file, (*Finder)(nil))
		if err != nil {
			return err
		}
		defer image.Close()
		if image.Format != format {
			return errors.New("it is of another format")
		}
		return check(image)
	}
}
