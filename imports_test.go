package backtrail_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// layers is the table in docs/architecture.md, by the first element of each package's path.
var layers = [][]string{
	{"cmd"}, {"cli"}, {""}, {"step"}, {"addr2line", "where", "decode"}, {"analyze"}, {"diagnose"}, {"anatomy"}, {"value"}, {"recovery"}, {"unwind"}, {"callgraph"}, {"logs", "trace"},
	{"process"}, {"snapshot"}, {"procfs"}, {"locate"}, {"module"}, {"symbol", "download"}, {"debuginfo"}, {"cache"}, {"codeflow", "system"}, {"cpu"}, {"format"},
	{"report"}, {"page", "source", "origin"}, {"terminal", "names", "jsonline"}, {"parallel"}, {"runtime"}, {"outfile"}, {"mapped"},
}

func TestImportsPointDown(t *testing.T) {
	const module = "github.com/backtrail/backtrail"
	family := func(path string) string {
		first, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(path, module), "/"), "internal/"), "/")
		return first
	}
	layerOf := func(path string) int {
		return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, family(path)) })
	}
	list := testbed.Command{Args: []string{"go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cmd/backtrail"}, Dir: testbed.Root()}
	for line := range strings.Lines(list.Output(t)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, module) })
		for _, imported := range paths {
			if layerOf(imported) < 0 || family(imported) != family(paths[0]) && layerOf(imported) <= layerOf(paths[0]) {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
