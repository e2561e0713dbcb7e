package bench

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// BenchmarkRunReal watches programs that start many processes and threads, and take many signals.
func BenchmarkRunReal(b *testing.B) {
	testbed.Need(b, "make", "/usr/include/stb")
	const makefile = `.PHONY: all
all: $(foreach n,$(shell seq %d),$(foreach part,%s,$(part).$(n).o))
%%.o: ; $(CC) -w -c -xc -o /dev/null -D$(shell echo $(basename $*) | tr a-z A-Z)_IMPLEMENTATION /usr/include/stb/$(basename $*).h
`
	const parts = "stb_ds stb_dxt stb_image stb_image_write stb_perlin stb_rect_pack stb_sprintf stb_truetype"
	build := testbed.Write(b, filepath.Join(b.TempDir(), "Makefile"), fmt.Sprintf(makefile, scale(), parts))
	format := []string{"gofmt", "-l"}
	for range scale() {
		format = append(format, filepath.Join(strings.TrimSpace(testbed.Output(b, "go", "env", "GOROOT")), "src", "crypto", "internal"))
	}
	for what, args := range map[string][]string{
		"a parallel build": {"make", "-j4", "-f", build}, "gofmt": format, "go list": {"go", "list", "std"},
	} {
		row(true, "run: "+what, fmt.Sprintf("%.3f of its own time", median(watchedOverAlone(b, peer(b, args...), 5))))
	}
}

// BenchmarkRunEvents has no target: the kernel stops the program, and wakes its tracer, for each.
func BenchmarkRunEvents(b *testing.B) {
	const count = 2000
	program := testbed.GCC.Build(b, "testdata/events.c", "-O2", "-pthread")
	for _, kind := range []string{"signal", "thread", "fork", "command"} {
		costs := measure(b, 3, ours(b, "run", program, kind, strconv.Itoa(count)), ours(b, "run", program, kind, "0"),
			job{args: []string{program, kind, strconv.Itoa(count)}})
		watched, alone := (costs[0].wall-costs[1].wall)/count, costs[2].wall/count
		row(true, "run: each "+kind, fmt.Sprintf("%v, and %v alone", watched, alone))
	}
}
