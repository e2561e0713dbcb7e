package expr

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/dump"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/value"
)

var seeds = []string{
	"", "a<b>::c", "(a)-b", "(a<b, c<d>> *const*)e", "sizeof(int[3][4])", "x/8gx $sp", "/x -1", "x/8 + 1", "'a.c'::b", "1.5e+3f ? 'x' : \"\\1\"",
	"a.0.1 as *const u8", "static_cast<T&>(a).B::c", "*(char*)$sp@2000000000", "$sp@1024", "(__int128)1 << 127", "(int[4000000000][4000000000])port",
	strings.Repeat("(", 4000), strings.Repeat("-", 4000) + "1", strings.Repeat("1+", 2000) + "1", strings.Repeat("sizeof *", 90) + "cursor",
	"req" + strings.Repeat("->x", 1000), strings.Repeat("(a<", 1300), strings.Repeat("*&", 90) + "port@1",
}

func checkPlace(t *testing.T, text string, err *Error) {
	t.Helper()
	if err != nil && (err.Message == "" || err.Start < 0 || err.Start > err.End || err.End > len(text)) {
		t.Errorf("%q: %+v", text, *err)
	}
}

func FuzzCheck(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkPlace(t, text, Check(text)) })
}

// FuzzEvaluate runs over the core of a C++ program, and starts from the expressions in its source.
func FuzzEvaluate(f *testing.F) {
	testbed.Long(f)
	source := testbed.Root("test", "print", "testdata", "shop.cpp")
	for _, seed := range seeds {
		f.Add(seed)
	}
	for line := range strings.Lines(string(testbed.Read(f, source))) {
		if asked, _, ok := strings.Cut(strings.TrimPrefix(line, "//? "), " ==> "); ok {
			f.Add(asked)
		}
	}
	f.Setenv("BACKTRAIL_CACHE", "off")
	core := testbed.GCC.Core(f, testbed.GCC.Build(f, source, "-g", "-static"))
	finder, err := locate.NewFinder(f.Context(), locate.Options{})
	if err != nil {
		f.Fatal(err)
	}
	defer finder.Close()
	err = dump.With(f.Context(), core, finder, func(s *snapshot.Snapshot) error {
		stack := recovery.NewWalker(s).Walk(s.Threads[0])
		process, places := value.NewProcess(s), []Place{{}, {Index: 1, Number: 1}, {Index: 2, Number: 2, Library: true}}
		f.Fuzz(func(t *testing.T, text string) {
			result, err := Evaluate(text, process.Stack(&stack), places, nil)
			checkPlace(t, text, err)
			if err == nil && result.Value.Type != nil && result.Value.Text() == "" {
				t.Errorf("%q has no text", text)
			}
		})
		return nil
	})
	if err != nil {
		f.Fatal(err)
	}
}
