package report

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/terminal"
)

func TestValuesWrapBetweenTheirParts(t *testing.T) {
	const text = `{id = 1, sep = 44 ',', names = std::map of length 2 = {["a, b"] = (1, 2), ["}"] = (3, 4)}, last = Some({x = 100000000, y = 200000000, z = 3})}`
	const want = `{
  id = 1, sep = 44 ',',
  names = std::map of length 2 = {
    ["a, b"] = (1, 2), ["}"] = (3, 4)},
  last = Some({
    x = 100000000, y = 200000000,
    z = 3})}`
	if got := strings.Join(wrapValue(text, 4, 0, 40), "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestWrappingFitsAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"{", "{", "}", "}", "(", ")", ", ", ", ", " = ", `"`, `\`, " '", "é", "name", " ", "0x7fffffffe000", " <repeats 12 times>"}
	for range 3000 {
		text := "{"
		for range random.IntN(120) {
			text += pieces[random.IntN(len(pieces))]
		}
		text += "}"
		width, column := 40+random.IntN(40), random.IntN(40)
		lines := wrapValue(text, column, random.IntN(30), width)
		for _, line := range lines {
			if column+terminal.Columns(line) > width {
				t.Fatalf("%q is wider than %d, in %q", line, width, text)
			}
			column = 0
		}
		if got := strings.Join(lines, ""); strings.ReplaceAll(got, " ", "") != strings.ReplaceAll(text, " ", "") {
			t.Fatalf("%q became %q", text, got)
		}
	}
}
