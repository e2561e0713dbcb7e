package hooklog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func records(t *testing.T, log string) (found []record) {
	if _, err := parse(strings.NewReader(log), func(r record) { found = append(found, r) }); err != nil {
		t.Fatal(err)
	}
	return found
}

var shapes = []string{
	"Enter 0x401a 0x40b0\nExit 0x401a 0x40b0\n",
	"Enter\n0x401a\n0x40b0\nExit\n0x401a\n0x40b0",
	"  Enter: 401A, 40B0\r\nthe sum is 1234\r\n5678\r\n  Exit: 401A, 40B0\r\n",
	"Enter a number: Enter 0x401a 0x40b0\nDec 31 10:00:00 host app[1234]: Exit 0x401a 0x40b0\n",
	"name?Enter 0x401a 0x40b0\n42Exit\n0x401a\n0x40b0\n",
}

func TestShapes(t *testing.T) {
	for _, log := range shapes {
		if got := records(t, log); !slices.Equal(got, []record{{true, 0x401a, 0x40b0}, {false, 0x401a, 0x40b0}}) {
			t.Errorf("%q has %v", log, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, log := range shapes {
		f.Add(log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		found := records(t, log)
		var clean strings.Builder
		for _, r := range found {
			fmt.Fprintf(&clean, "%s %#x %#x\n", map[bool]string{true: "Enter", false: "Exit"}[r.enter], r.site, r.function)
		}
		if !slices.Equal(records(t, clean.String()), found) {
			t.Errorf("%q does not read back", &clean)
		}
	})
}
