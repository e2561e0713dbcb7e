package dwarf

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// What a field of a version 5 directory or file holds.
const (
	contentPath      = 1
	contentDirectory = 2
	contentMD5       = 5
)

// lineHeader is the start of a line table.
type lineHeader struct {
	version               uint16
	instructionSize       uint8
	isStatement           bool
	lineBase              int8
	lineRange, opcodeBase uint8
	operandCounts         []byte
	compilationDir        Value
	dirs, files           []pathEntry
	paths                 []atomic.Pointer[string]
}

type pathEntry struct {
	name Value
	dir  uint64
	md5  *[16]byte
}

// read consumes the header, and leaves the cursor at the program.
func (h *lineHeader) read(c *cursor.Cursor, u *Unit) error {
	// The table has sizes of its own, for which a stand-in unit reads the forms.
	forms := &Unit{encoding: u.encoding, file: u.file, strOffsetsBase: u.strOffsetsBase, skeleton: u.skeleton}
	_, forms.offsetSize = readLength(c)
	if h.version = c.U16(); h.version >= 5 {
		c.Skip(2)
	}
	fields := c.Sub(c.Uint(forms.OffsetSize()))
	h.instructionSize = fields.U8()
	if h.version >= 4 {
		fields.Skip(1)
	}
	h.isStatement, h.lineBase, h.lineRange, h.opcodeBase = fields.U8() != 0, int8(fields.U8()), fields.U8(), fields.U8()
	h.operandCounts = fields.Bytes(uint64(h.opcodeBase) - 1)
	h.compilationDir = u.top.Attr(dwarf.AttrCompDir)
	switch {
	case h.version < 2 || h.version > 5:
		return fmt.Errorf("version %d is unknown", h.version)
	case h.lineRange == 0:
		return errors.New("its line range is zero")
	case h.version == 5:
		h.dirs, h.files = readPaths(&fields, forms), readPaths(&fields, forms)
	default:
		h.dirs, h.files = readOldPaths(&fields, false), readOldPaths(&fields, true)
	}
	h.paths = make([]atomic.Pointer[string], len(h.files))
	return fields.Err()
}

func readPaths(c *cursor.Cursor, forms *Unit) []pathEntry {
	fields := make([]spec, c.U8())
	for i := range fields {
		content, f := Attr(c.ULEB()), form(c.ULEB())
		fields[i] = spec{attr: content, form: f, size: forms.sizeOf(f)}
	}
	count := c.ULEB()
	if count > uint64(c.Left()) {
		c.Fail(cursor.ErrShort)
		return nil
	}
	paths := make([]pathEntry, count)
	for i := range paths {
		for j := range fields {
			switch value := forms.readValue(c, &fields[j]); fields[j].attr {
			case contentPath:
				paths[i].name = value
			case contentDirectory:
				paths[i].dir = value.number
			case contentMD5:
				if value.form == formData16 && len(value.bytes) == len(paths[i].md5) {
					paths[i].md5 = (*[16]byte)(value.bytes)
				}
			}
		}
	}
	return paths
}

// readOldPaths reads a list from before version 5, which counts from 1.
func readOldPaths(c *cursor.Cursor, files bool) []pathEntry {
	paths := make([]pathEntry, 1)
	for name := c.CString(); len(name) > 0; name = c.CString() {
		path := pathEntry{name: Value{form: formString, bytes: name}}
		if files {
			path.dir, _, _ = c.ULEB(), c.ULEB(), c.ULEB()
		}
		paths = append(paths, path)
	}
	return paths
}

// FileCount returns one more than the highest index of a file.
func (h *lineHeader) FileCount() int { return len(h.files) }

// File returns the path of a file, joined to its folders but otherwise as the compiler wrote it.
func (h *lineHeader) File(index uint64) string {
	if index >= uint64(len(h.files)) {
		return ""
	}
	if known := h.paths[index].Load(); known != nil {
		return *known
	}
	file := h.files[index]
	path := file.name.String()
	if path != "" && file.dir < uint64(len(h.dirs)) {
		path = joinPath(h.dirs[file.dir].name.String(), path)
	}
	// In version 5, the first folder is the compilation folder itself.
	if path != "" && (h.version < 5 || file.dir != 0) {
		path = joinPath(h.compilationDir.String(), path)
	}
	h.paths[index].Store(&path)
	return path
}

// joinPath joins paths of whichever system the compiler ran on.
func joinPath(dir, name string) string {
	hasDrive := len(name) > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/')
	if dir == "" || hasDrive || strings.HasPrefix(name, "/") || strings.HasPrefix(name, `\`) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}
