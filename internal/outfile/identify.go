package outfile

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	aProgram   = "a program or a library"
	aDump      = "a dump"
	debugInfo  = "a debug file"
	aTrace     = "a trace"
	sourceCode = "source code"
)

// precious lists how the files start that no output may replace. The readers of these
// formats are stricter, but a file that is damaged or not supported is worth as much.
var precious = []struct{ magic, holds string }{
	{"\x7fELF", "a program, a library or a core"},
	{"MZ", aProgram},
	{"\xcf\xfa\xed\xfe", aProgram}, // Mach-O
	{"\xca\xfe\xba\xbe", aProgram},
	{"#!", aProgram},
	{"!<arch>\n", aProgram},
	{"!<thin>\n", aProgram},
	{"Microsoft C/C++ ", debugInfo},
	{"MODULE ", debugInfo},
	{"MDMP", aDump},
	{"PMDM", aDump},
	{"PAGEDU", aDump},        // the Windows kernel's
	{"ProblemType: ", aDump}, // apport's
	{"\x89BTRACE\n", aTrace},
	// We write nothing in zstd, lz4 or xz, and systemd-coredump writes each.
	{"\x28\xb5\x2f\xfd", "a compressed file"},
	{"\x04\x22\x4d\x18", "a compressed file"},
	{"\xfd7zXZ\x00", "a compressed file"},
}

var sourceSuffixes = []string{".c", ".cc", ".cpp", ".cxx", ".c++", ".h", ".hh", ".hpp", ".hxx", ".inl", ".ipp", ".tcc", ".cu", ".rs", ".go", ".s"}

// identify says what a regular file holds, or returns "" if it may be replaced.
func identify(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// A core may be in gzip, but so is the profile that an earlier export wrote.
	contents := io.Reader(io.NewSectionReader(file, 0, headSize))
	if inflated, err := gzip.NewReader(file); err == nil {
		contents = io.LimitReader(inflated, headSize)
	}
	head, _ := io.ReadAll(contents)
	for _, p := range precious {
		// Text may start with two such letters as well.
		if bytes.HasPrefix(head, []byte(p.magic)) && (p.magic != "MZ" || bytes.Contains(head, []byte{0})) {
			return p.holds, nil
		}
	}
	if slices.Contains(sourceSuffixes, strings.ToLower(filepath.Ext(followLinks(path)))) {
		return sourceCode, nil
	}
	return "", nil
}

// headSize covers the longest magic.
const headSize = 16
