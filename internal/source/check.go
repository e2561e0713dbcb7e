package source

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"iter"
	"slices"
	"unicode"
)

// Record is what debug info holds of one source file.
type Record struct {
	// Checksum is its MD5, SHA-1 or SHA-256, if there is one.
	Checksum []byte
	// InScope is the functions and variables around an address that are declared in it.
	InScope []Declaration
	// Functions, unless nil, yields the other functions of the same compilation that are.
	Functions iter.Seq[Declaration]
}

// Declaration is a plain identifier, and the line that it stood on.
type Declaration struct {
	Name string
	Line int
}

// witness is what has been found out about a file so far.
type witness struct {
	// sure is set once a checksum has decided.
	sure    bool
	checked map[uint64]bool
	// found counts the names that are on their lines, and absent holds those that are nowhere.
	found  int
	absent map[string]bool
}

func (f *File) check(build Build, address uint64, path string, line int) {
	w := &f.witness
	first := w.checked == nil
	if first {
		w.checked, w.absent = map[uint64]bool{}, map[string]bool{}
	}
	if w.checked[address] {
		return
	}
	w.checked[address] = true
	record := build.Compiled(address, path)
	if same, known := f.text.hasChecksum(record.Checksum); known {
		if w.sure, f.State = true, Unchanged; !same {
			f.State = Changed
		}
		return
	}
	declarations := record.InScope
	if first && record.Functions != nil {
		declarations = slices.AppendSeq(declarations, record.Functions)
	}
	code, _ := f.text.line(line)
	// One name that is nowhere may have been renamed by a macro in a header. If all are, it is another file.
	if holdsNoCode(code) || slices.ContainsFunc(declarations, f.hasMoved) || w.found == 0 && len(w.absent) > 1 {
		f.State = Changed
	}
}

// hasChecksum allows for the line ends and the byte-order mark that a checkout or an editor may have changed.
func (t *text) hasChecksum(sum []byte) (same, known bool) {
	var h hash.Hash
	switch len(sum) {
	case md5.Size:
		h = md5.New()
	case sha1.Size:
		h = sha1.New()
	case sha256.Size:
		h = sha256.New()
	default:
		return false, false
	}
	// GNU as writes an MD5 as a number, so on most CPUs backwards.
	backwards := slices.Clone(sum)
	slices.Reverse(backwards)
	is := func(mark string, data []byte) bool {
		h.Reset()
		h.Write([]byte(mark))
		h.Write(data)
		got := h.Sum(nil)
		return bytes.Equal(got, sum) || bytes.Equal(got, backwards)
	}
	eitherMark := func(data []byte) bool { return is("", data) || is("\ufeff", data) }
	return eitherMark(bytes.TrimPrefix(t.raw, []byte("\ufeff"))) || eitherMark(t.plain) ||
		eitherMark(bytes.ReplaceAll(t.plain, []byte("\n"), []byte("\r\n"))), true
}

const (
	// A line longer than this was generated, and searching it for each of its names would take quadratic time.
	longestJudged = 4 << 10
	// mostSought bounds the searches of a whole file.
	mostSought = 16
)

// hasMoved reports whether a declaration is provably not on its line. A name that is missing
// from its line proves nothing by itself: a macro may have made it, or renamed it.
func (f *File) hasMoved(d Declaration) bool {
	w := &f.witness
	line, _ := f.text.line(d.Line)
	switch {
	case len(line) > longestJudged:
	case hasWord(line, d.Name):
		w.found++
	case holdsNoCode(line) || len(bytes.Trim(line, " \t{};")) == 0 || bytes.HasPrefix(line, []byte("#include")):
		return true
	case mayDeclareUnseen(line, d.Name), w.absent[d.Name], len(w.absent) == mostSought:
	case f.text.mentions(d.Name):
		return true
	default:
		w.absent[d.Name] = true
	}
	return false
}

func holdsNoCode(line []byte) bool {
	line = bytes.TrimSpace(line)
	comment := bytes.HasPrefix(line, []byte("/*")) && !bytes.Contains(bytes.TrimSuffix(line, []byte("*/")), []byte("*/"))
	return len(line) == 0 || comment || bytes.HasPrefix(line, []byte("//"))
}

// mayDeclareUnseen reports whether a line may use a macro, or Rust syntax that stands for hidden
// variables. It may also start a qualified name: GCC records that line, not the last word's.
func mayDeclareUnseen(line []byte, name string) bool {
	if bytes.ContainsAny(line, `()!$#?\<`) || bytes.HasSuffix(bytes.TrimSpace(line), []byte("::")) {
		return true
	}
	for word := range bytes.FieldsFuncSeq(line, func(r rune) bool { return !isWordCharacter(r) }) {
		inCapitals := len(word) > 1 && bytes.ContainsFunc(word, unicode.IsUpper) && !bytes.ContainsFunc(word, unicode.IsLower)
		prefixed := len(word) > 2 && bytes.Contains([]byte(name), word)
		if inCapitals || prefixed || string(word) == "for" || string(word) == "await" {
			return true
		}
	}
	return false
}

// mentions reports whether the file's code has a name, and no macro in it does.
func (t *text) mentions(name string) (found bool) {
	inMacro := false
	for line := range bytes.Lines(t.plain) {
		line = bytes.TrimSpace(line)
		if inMacro = inMacro || bytes.HasPrefix(line, []byte("#")); hasWord(line, name) {
			if inMacro {
				return false
			}
			found = found || !holdsNoCode(line)
		}
		inMacro = inMacro && bytes.HasSuffix(line, []byte(`\`))
	}
	return found
}

func hasWord(line []byte, name string) bool {
	for word := range bytes.FieldsFuncSeq(line, func(r rune) bool { return !isWordCharacter(r) }) {
		if string(word) == name {
			return true
		}
	}
	return false
}

func isWordCharacter(r rune) bool {
	return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// IsIdentifier reports whether a name can be sought in a file. Compilers start their own with an underscore.
func IsIdentifier(name string) bool {
	return name != "" && name[0] != '_' && !bytes.ContainsFunc([]byte(name), func(r rune) bool { return !isWordCharacter(r) })
}
