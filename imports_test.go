package backtrail_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// layers returns the packages in the order of docs/internals/architecture.md's table, by the first element of each path.
func layers(t *testing.T) (order []string) {
	_, text, _ := strings.Cut(string(testbed.Read(t, testbed.Root("docs", "internals", "architecture.md"))), "## Packages")
	text, _, _ = strings.Cut(text, "\n## ")
	for _, row := range regexp.MustCompile(`(?m)^\| [^|]*`).FindAllString(text, -1) {
		for _, name := range regexp.MustCompile("`(\\w*)[/.]*`").FindAllStringSubmatch(row, -1) {
			order = append(order, name[1])
		}
	}
	return order
}

func TestImportsPointDown(t *testing.T) {
	const module = "github.com/backtrail/backtrail"
	family := func(path string) string {
		first, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(path, module), "/"), "internal/"), "/")
		return first
	}
	order := layers(t)
	list := testbed.Command{Args: []string{"go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cmd/backtrail"}, Dir: testbed.Root()}
	for line := range strings.Lines(list.Output(t)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, module) })
		for _, imported := range paths {
			if !slices.Contains(order, family(imported)) {
				t.Errorf("%s is not in the table", imported)
			} else if slices.Index(order, family(imported)) < slices.Index(order, family(paths[0])) {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
