package source

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// build records the same of every address, and is older than every file.
type build struct{ Record }

func (b *build) Compiled(uint64, string) Record { return b.Record }
func (b *build) Built() time.Time               { return time.Unix(1, 1) }

func open(t testing.TB, contents string, record Record, line int) *File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a.c")
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return new(Files).Open(&build{record}, 0, path, line)
}

func TestAChecksumDecides(t *testing.T) {
	const unix = "int a;\nint b;\n"
	windows := strings.ReplaceAll(unix, "\n", "\r\n")
	forms := []string{unix, windows, "\ufeff" + unix, "\ufeff" + windows}
	for _, compiled := range forms {
		a, b, c := md5.Sum([]byte(compiled)), sha1.Sum([]byte(compiled)), sha256.Sum256([]byte(compiled))
		for _, sum := range [][]byte{a[:], b[:], c[:]} {
			for _, now := range forms {
				if f := open(t, now, Record{Checksum: sum}, 2); f.State != Unchanged || !slices.Equal(f.Around(2, 1), []Line{{1, "int a;"}, {2, "int b;"}}) {
					t.Errorf("%q, compiled as %q, is in state %d", now, compiled, f.State)
				}
			}
			if f := open(t, "int a;\nint c;\n", Record{Checksum: sum}, 2); f.State != Changed || f.Around(2, 1) != nil {
				t.Errorf("an edit leaves state %d", f.State)
			}
		}
	}
}

func TestNamesMustBeOnTheirLines(t *testing.T) {
	record := Record{InScope: []Declaration{{"store", 1}, {"total", 2}}}
	for contents, want := range map[string]State{
		"void store() {\nint total;\nrun();":                   Newer,
		"DEFINE(st, ore) {\nfor_each(x)\nrun(total, store);":   Newer,
		"void Box<T>::\nstore() { int total;\nrun();":          Newer,
		"void store() {\nint sum;\nrun();\n#define sum total":  Newer,
		"void store() {\nint sum;\nrun();":                     Newer,
		"// new\nvoid store() {\nint total;":                   Changed,
		"#include <a.h>\nvoid store() {\nint total;":           Changed,
		"void store() {\nint added;\nint total;":               Changed,
		"void store() {\n}\nrun();":                            Changed,
		"void store() {\nint total;\n\nrun();":                 Changed,
		"void store() {\nint total;":                           Changed,
		"int another;\nint program;\nint altogether;":          Changed,
		"void store() {\rint total;\rrun();":                   Newer,
		"void store() {\nint total;\n/* why */ run(); /* . */": Newer,
	} {
		if got := open(t, contents, record, 3).State; got != want {
			t.Errorf("%q is in state %d, want %d", contents, got, want)
		}
	}
}

// In quadratic time this would take hours.
func TestAHugeLine(t *testing.T) {
	record := Record{InScope: slices.Repeat([]Declaration{{"name", 1}}, 100_000)}
	f := open(t, strings.Repeat("é ", 32<<20/3)+"\nrun();\n", record, 2)
	for range 10_000 {
		if lines := f.Around(2, 1); len(lines) != 2 || len([]rune(lines[0].Text)) != maxLineLength+1 {
			t.Fatalf("%d lines", len(lines))
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\n\x00"), "a", 1)
	f.Add([]byte("#define a \\\r\n b\r\n\tint b;"), "b", 3)
	f.Fuzz(func(t *testing.T, raw []byte, name string, number int) {
		file := File{State: Unchanged, text: newText(raw)}
		file.check(&build{Record{InScope: []Declaration{{name, number}}}}, 0, "", number)
		for _, line := range file.Around(number, 2) {
			if strings.ContainsAny(line.Text, "\n\t") {
				t.Errorf("line %d is %q", line.Number, line.Text)
			}
		}
	})
}
